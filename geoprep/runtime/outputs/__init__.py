"""What `staging` is made of: which files are geoprep's, and how new ones take their place."""
