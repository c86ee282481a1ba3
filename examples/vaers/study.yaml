# Was the patient hospitalised, or did they die? Predicted from a report's first two sentences, with 1,000 labels
# and an unlabelled archive. Run make_tables.py first.
name: vaers
data:
  documents: data/documents.parquet
  cases: data/cases.parquet
  columns: {group: case_id}  # reports on one patient are not linked
  features: [age, sex]
  codes: data/codes.parquet  # given by coders afterwards, so only teachers read them
window: 2 docs
methods: [linear, lupiet_plus]
lupiet_plus: {encoder: sentence-transformers/all-MiniLM-L6-v2}
