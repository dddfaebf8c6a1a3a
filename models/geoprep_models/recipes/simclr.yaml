summary: Contrastive pretraining on every sample, labelled or not, then a linear probe
objective: {name: simclr, temperature: 0.2}
augment: {shift: 0.25, relief: 0.3, noise: 0.3, gaps: 0.1}
epochs: 300
steps: 600
batch_size: 128
learning_rate: 0.003
