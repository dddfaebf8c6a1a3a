"""Encoders and the models built from them."""
