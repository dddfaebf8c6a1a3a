summary: The U-Net at its reference size, 64 to 1,024 channels, on min-max scaled tiles; best run on a GPU
objective: {name: segment, balance: 0}
network: {encoder: unet, scaling: tile, terrain: false}
augment: {turn: none, flip: false}
epochs: 50
batch_size: 32
learning_rate: 0.001
