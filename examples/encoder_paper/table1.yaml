# Table 1 of Dligach et al.: 16 comorbidities of the i2b2 2008 challenge. Run it with `lupiet phenotype`.
name: table1-comorbidities
encoder: [models:/mimic-cnn@challenger, models:/mimic-dan@challenger]
data: {source: i2b2, path: i2b2-2008, judgements: intuitive}
dictionary: MRCONSO.RRF
bag: concepts  # `words` gives the row "max pooling layer + bag-of-words"
layers: [pool, hidden]
metric: macro_f1
tuning_folds: 10
