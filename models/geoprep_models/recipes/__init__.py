"""Recipes: data, network, objective and schedule, as YAML."""
