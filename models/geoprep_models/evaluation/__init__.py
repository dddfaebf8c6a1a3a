"""Scores, their intervals, and the controls that they must beat."""
