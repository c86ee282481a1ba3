# Table 4 of Liu et al.: document-level models on MIMIC-III. Change data.task and name as for Table 2.
name: table4-hospital-mortality
data:
  source: mimic3
  path: mimic-iii-1.4
  task: hospital_mortality
  protocol: paper
window: 24h
privileged: [3d, 7d]
methods: [baseline, lupiet, transfer, mixed]
seeds: 5
model:
  type: document_lstm
  encoder: emilyalsentzer/Bio_ClinicalBERT
  pooling: cls
  long_documents: cut  # one [CLS] vector for a note's first 512 tokens
training: {batch_size: 16, patience: 5}
search:  # by default, over hidden size, layers, dropout, learning rate and weight decay
  sampler: random
  model_trials: 20
  distillation_trials: 20
  grace_epochs: 5
