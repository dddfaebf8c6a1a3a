"""Classes: their legend, the maps between them, and their codes."""
