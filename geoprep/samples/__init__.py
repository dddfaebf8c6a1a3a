"""From rasters and surveys to the samples of a store."""
