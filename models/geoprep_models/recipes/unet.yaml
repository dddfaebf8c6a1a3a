summary: A light U-Net on a DEM and its terrain bands, for land cover
objective: {name: segment, cross_entropy: 1, dice: 1, balance: 0.35}
augment: {shift: 0.25, level: 0.7}
epochs: 200
steps: 1200
batch_size: 8
learning_rate: 0.004
weight_decay: 0.05
