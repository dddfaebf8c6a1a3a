"""Computed rasters, written block by block."""
