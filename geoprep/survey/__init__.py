"""Positions and annotations from survey tables."""
