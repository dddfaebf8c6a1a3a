summary: Encoders for patches and photos, each with its own SimCLR loss and nothing between them
objective: {name: paired_dual, across: 0, patches: 1, photos: 1}
augment: {shift: 0.25, relief: 0.3, noise: 0.3, gaps: 0.1}
epochs: 300
steps: 500
batch_size: 128
learning_rate: 0.003
