"""geoprep timed beside its peers. Run with `python -m benchmarks`."""
