summary: A light U-Net on a DEM and its terrain bands, for land cover
objective: {name: segment, cross_entropy: 1, dice: 0, balance: 0.5}
augment: {shift: 0.25, turn: none, flip: true}
epochs: 200
steps: 1200
batch_size: 8
learning_rate: 0.004
weight_decay: 0.05
