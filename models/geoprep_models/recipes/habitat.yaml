summary: The recipe for habitat maps. A Gaussian process on terrain at eight scales, layers and position
objective: {name: simclr, temperature: 0.2}
network: {statistics: true, head: process}
augment: {shift: 0.25, relief: 0.3, noise: 0.3, gaps: 0.1}
epochs: 100
steps: 600
batch_size: 128
learning_rate: 0.003
train_only_if_it_pays: true
with_photos:
  objective: {name: paired_dual, across: 1, patches: 0, photos: 1, control: false}
  augment: {shift: 0.1, relief: 0.3, noise: 0.3, gaps: 0.1}
  steps: 500
