summary: One encoder that must match each patch with its photo, shown in grey
objective: {name: paired_shared, lone_patches: false}
network: {photo_encoder: shared}
augment: {shift: 0.25, relief: 0.3, noise: 0.3, gaps: 0.1}
epochs: 300
steps: 600
batch_size: 128
learning_rate: 0.003
