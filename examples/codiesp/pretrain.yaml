# An encoder from 750 Spanish case reports and their ICD-10 codes. docs/benchmarks.md describes the tables.
name: codiesp-cnn
data: {documents: data/documents.parquet, codes: data/codes.parquet}
