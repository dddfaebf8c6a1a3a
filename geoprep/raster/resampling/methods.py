"""The ways to resample."""

from typing import Literal

# "strict" is bilinear that gives no value if any cell with a weight is missing.
Method = Literal[
    "strict", "bilinear", "nearest", "average", "mode", "cubic", "cubic_spline", "lanczos", "min", "max", "med"
]
GDAL_METHODS = ("cubic", "cubic_spline", "lanczos", "min", "max", "med")
