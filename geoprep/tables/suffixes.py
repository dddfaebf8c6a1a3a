"""File endings of tables, apart from the readers so that checking one does not load pandas."""

VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".fgb", ".gpx", ".kml")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".parquet", *EXCEL_SUFFIXES, *VECTOR_SUFFIXES)
