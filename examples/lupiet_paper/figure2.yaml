# Figure 2 of Liu et al.: learning curves, which report.html draws. Change data.task as for Table 2.
name: figure2-hospital-mortality
data:
  source: mimic3
  path: mimic-iii-1.4
  task: hospital_mortality
  protocol: paper
window: 24h
privileged: 7d
methods: [baseline, lupiet]
seeds: 5
train_fractions: [0.1, 0.25, 0.5, 0.75, 1]
vocabulary:
  vectors: BioWordVec_PubMed_MIMICIII_d200.vec.bin
# Put the best settings of Table 2's architecture search here, and its trainings are reused.
model: {type: multirescnn, filters: 256, kernel_sizes: [3, 5, 7]}
training: {batch_size: 16, patience: 5, precision: float32}
search: {sampler: random, distillation_trials: 20, grace_epochs: 5}
