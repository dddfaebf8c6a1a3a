summary: SimCLR on photos alone, then a linear probe
objective: {name: simclr}
data: {input: photo}
epochs: 300
steps: 500
batch_size: 128
learning_rate: 0.003
