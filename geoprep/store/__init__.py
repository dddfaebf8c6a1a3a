"""The Zarr store format. Nothing here needs GDAL."""
