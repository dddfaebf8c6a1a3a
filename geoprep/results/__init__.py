"""A map and a run as they lie on disk, and how their scores are written."""
