summary: SimCLR at its reference size, with ResNet-18 and random resized crops; best run on a GPU
objective: {name: simclr, temperature: 0.07, hidden: 512}
network: {encoder: resnet18}
augment: {crop: 0.25, turn: none}
epochs: 300
batch_size: 256
learning_rate: 0.0005
warmup: 0
