# Table 2 of Liu et al.: word-level models on MIMIC-III, which needs credentials.
# This is the first pair of columns. For each other, add for example:
#   --set "data.task=icu_mortality name=table2-icu-mortality"      (long_stay and drg likewise)
name: table2-hospital-mortality
data:
  source: mimic3
  path: mimic-iii-1.4  # the folder of NOTEEVENTS.csv.gz
  task: hospital_mortality
  protocol: paper  # selects on the future, so it is for reproduction only
window: 24h
privileged: [3d, 7d]
methods: [baseline, lupiet, transfer, mixed]
seeds: 5
vocabulary:
  vectors: BioWordVec_PubMed_MIMICIII_d200.vec.bin
model: {type: multirescnn, filters: 256, kernel_sizes: [3, 5, 7], dropout: 0.2}
training: {batch_size: 16, patience: 5, precision: float32}
search:  # The paper gives no counts or ranges. These ranges are from the first author's earlier code.
  sampler: random
  model_trials: 20
  distillation_trials: 20
  grace_epochs: 5
  halving_factor: 2
  model_space:
    filters: [128, 256, 512]
    kernel_sizes: [[3, 5], [3, 5, 7]]
    blocks: [1, 2]
    dropout: {low: 0.2, high: 0.5}
    learning_rate: {low: 1e-4, high: 5e-3, log: true}
    weight_decay: {low: 1e-8, high: 1e-3, log: true}
