# Which of 20 note sections is a dialogue about? Predicted from two turns. Run make_tables.py first.
name: mts-dialog
data:
  documents: data/documents.parquet
  cases: data/cases.parquet
  columns: {order: turn}
window: 2 docs
privileged: [5 docs, all]
model:  # Remove this section for the word-level MultiResCNN.
  type: document_lstm
  encoder: sentence-transformers/all-MiniLM-L6-v2
