# The DAN encoder of Dligach et al. For the phenotype-specific ones of Tables 2 and 3:
#   --set "name=mimic-dan-opioid codes={only: opioid}"      (alcohol likewise)
name: mimic-dan
data: {source: mimic3, path: mimic-iii-1.4}
dictionary: MRCONSO.RRF  # your own, under your UMLS licence; the paper used cTAKES
codes: {min_cases: 500}
vocabulary: {min_count: 100}
discard_over: 25000
model: {type: dan, embedding_dim: 300, hidden: 5000, code_vectors: false}
training: {epochs: 16, patience: 16, batch_size: 16, optimizer: rmsprop, learning_rate: 0.001}
refit: true
