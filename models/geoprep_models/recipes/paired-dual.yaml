summary: Encoders for patches and photos that must match each other; maps need only the patches
objective: {name: paired_dual, across: 1, patches: 0, photos: 1}
augment: {shift: 0.1, relief: 0.3, noise: 0.3, gaps: 0.1}
epochs: 300
steps: 800
batch_size: 128
learning_rate: 0.003
