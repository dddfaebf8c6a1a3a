summary: Pretraining by reconstruction, which can be plain, denoising, masked or variational
objective: {name: autoencoder, kind: denoising}
augment: {shift: 0.25, photo_color: 0}
epochs: 300
steps: 600
batch_size: 128
learning_rate: 0.003
