summary: SegFormer adapted from labelled, often synthetic, images to unlabelled real ones
objective:
  name: adapt
  cross_entropy: 1
  dice: 1
  balance: 0.25
  rare_windows: true
  rover_parts: 0.3
  source: 1
  contrast: 0.1
  teacher: 1
  confidence: 0.8
network: {photo_encoder: mit-b0, photo_size: 128}
augment: {photo_crop: 0.5, photo_color: 0.4}
epochs: 200
steps: 2000
batch_size: 8
learning_rate: 0.0008
head_rate: 2
weight_decay: 0.01
