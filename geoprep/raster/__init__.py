"""Grids, sources, mosaics and the sampling core."""
