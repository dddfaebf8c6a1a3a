summary: Contrastive training in which samples of one class are positives
objective: {name: supcon}
augment: {shift: 0.1, relief: 0.3, noise: 0.3, gaps: 0.1}
epochs: 300
steps: 600
batch_size: 128
learning_rate: 0.003
