summary: A small head on frozen DINOv2, adapted from a few or synthetic masks to unlabelled images
objective: {name: adapt_tokens, cross_entropy: 1, dice: 0, balance: 0.5, dropout: 0.3}
network: {photo_encoder: facebook/dinov2-small, photo_size: 224}
epochs: 200
steps: 600
batch_size: 16
learning_rate: 0.001
weight_decay: 0.05
