"""A run on disk, and the trials that it can be put to."""
