summary: A linear probe on frozen DINOv2 features of photos; downloads 88 MB once
objective: {name: frozen}
data: {input: photo}
network: {photo_encoder: facebook/dinov2-small, photo_size: 224}
steps: 0
