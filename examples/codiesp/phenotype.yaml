# Six phenotypes on 250 other reports. They were derived from codes by rule, with no clinical review.
name: codiesp-phenotypes
encoder: models:/codiesp-cnn@challenger
data:
  documents: data/target_documents.parquet
  cases: data/targets.parquet
  labels: [hypertension, diabetes, tobacco, malignancy, kidney_disease, infection]
  columns: {split: null}  # Its test split has 100 charts, so nested cross-validation says more.
