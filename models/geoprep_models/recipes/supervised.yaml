summary: An encoder and a linear head trained on the labels alone
objective: {name: supervised}
augment: {shift: 0.06, relief: 0.1, gaps: 0.1}
epochs: 60
steps: 1200
batch_size: 128
learning_rate: 0.004
weight_decay: 0.05
