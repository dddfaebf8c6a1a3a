"""Validation samples, and a map's accuracy and areas from them."""
