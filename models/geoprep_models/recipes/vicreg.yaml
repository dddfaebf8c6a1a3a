summary: Pretraining without negatives, by variance, invariance and covariance
objective: {name: vicreg}
augment: {shift: 0.25, relief: 0.3, noise: 0.3, gaps: 0.1}
epochs: 300
steps: 600
batch_size: 128
learning_rate: 0.003
