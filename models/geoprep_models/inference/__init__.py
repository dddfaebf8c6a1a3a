"""Trained models applied to stores and rasters."""
