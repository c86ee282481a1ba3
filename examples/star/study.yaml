# Will the user change their mind? Predicted from a dialogue's first minute. Run make_tables.py first.
name: star
data:
  documents: data/documents.parquet
  cases: data/cases.parquet
  splits: {validation: 0.1, test: 0.2}  # by crowd worker, of whom there are only 108
window: 60s
privileged: [120s, all]
