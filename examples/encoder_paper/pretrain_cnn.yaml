# The CNN encoder of Dligach et al., on MIMIC-III. Run it with `lupiet pretrain`.
name: mimic-cnn
data: {source: mimic3, path: mimic-iii-1.4}  # split 80/20
codes: {min_cases: 500}
vocabulary: {min_count: 100}
discard_over: 25000
model: {type: cnn, embedding_dim: 300, filters: 1024, kernel_size: 5, hidden: 500, code_vectors: false}
# The paper gives a rate of 0.001, at which PyTorch's AdaDelta hardly moves: see docs/methods.md.
training: {epochs: 8, patience: 8, batch_size: 8, optimizer: adadelta, learning_rate: 1.0, precision: float32}
refit: true
# search: {model_trials: 20}  # the random search, on macro F1, that gave these settings
