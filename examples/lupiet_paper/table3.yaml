# Table 3 of Liu et al.: eRisk 2018, which needs a signed agreement. For its second pair of columns:
#   --set "data.path=erisk-2018/anorexia name=table3-anorexia"
name: table3-depression
data:
  source: erisk
  path: erisk-2018/depression  # all subjects below it are pooled, and split 80/10/10
window: [3/10, 7/10]
privileged: all
methods: [baseline, lupiet]
seeds: 10
vocabulary:
  vectors: glove.840B.300d.txt
model: {type: multirescnn, filters: 256, kernel_sizes: [3, 5, 7]}
training: {batch_size: 16, patience: 5, precision: float32}
search:  # The paper searches a grid, and does not give it.
  sampler: grid
  model_trials: 12
  distillation_trials: 12
  grace_epochs: 5
  model_space: {filters: [128, 256], dropout: [0.2, 0.5], learning_rate: [1e-4, 5e-4, 1e-3]}
  distillation_space: {tau: [1, 2, 5, 10], alpha: [0.1, 0.5, 0.9]}
# Beyond the paper: a test set of 82 people says little.
# cross_validation: {folds: 5, repeats: 2}
