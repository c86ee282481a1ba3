# Table 2 of Dligach et al.: opioid misuse. The paper's charts are private, so this reads yours.
name: table2-opioid-misuse
encoder: [models:/mimic-dan@challenger, models:/mimic-dan-opioid@challenger]
data:
  documents: opioid-charts.csv  # case_id, text and label
  splits: {test: 0.2}  # as in the paper; without this line, nested cross-validation says more
dictionary: MRCONSO.RRF
bag: concepts
layers: [hidden]
metric: auroc
