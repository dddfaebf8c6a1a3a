summary: The recipe for rover images. A small head on frozen DINOv2; downloads 346 MB once
objective: {name: tokens, cross_entropy: 1, dice: 0, balance: 0.25}
network: {photo_encoder: facebook/dinov2-base, photo_size: 252}
epochs: 100
steps: 1500
batch_size: 16
learning_rate: 0.002
weight_decay: 0.05
