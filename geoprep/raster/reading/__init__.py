"""From files and arrays to values, with one marker for no data."""
