"""A map on disk: its layers, areas and outlines."""
