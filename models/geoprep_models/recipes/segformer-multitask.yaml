summary: SegFormer that also learns whole-image tags, from the same store or a second one
objective: {name: scene, cross_entropy: 1, dice: 1, balance: 0.25, rare_windows: true, tags: 1}
network: {photo_encoder: mit-b0, photo_size: 128}
augment: {photo_crop: 0.5, photo_color: 0.4}
epochs: 200
steps: 2000
batch_size: 16
learning_rate: 0.0008
head_rate: 2
weight_decay: 0.01
