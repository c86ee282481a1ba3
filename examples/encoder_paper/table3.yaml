# Table 3 of Dligach et al.: alcohol misuse. The paper's charts are private, so this reads yours.
name: table3-alcohol-misuse
encoder: [models:/mimic-dan@challenger, models:/mimic-dan-alcohol@challenger]
data:
  documents: alcohol-charts.csv  # case_id, text and label
  splits: {test: 0.2}  # as in the paper; without this line, nested cross-validation says more
dictionary: MRCONSO.RRF
bag: concepts
layers: [hidden]
metric: auroc
