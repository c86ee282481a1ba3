# An encoder of the MedDRA terms of earlier reports. Run make_tables.py first.
# A study reads it with: --set lupiet_plus.encoder=models:/vaers-encoder@challenger
name: vaers-encoder
data:
  documents: data/coded_documents.parquet
  codes: data/coded_codes.parquet
  columns: {group: case_id}
exclude: study.yaml
