"""Gathers the manual's pages and builds them with Zensical. Run with `python -m docs.builder`."""
