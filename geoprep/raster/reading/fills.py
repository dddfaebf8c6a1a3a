"""Numbers that mean no data in a file that does not say so."""

import numpy as np

from geoprep.bands import Band

EXTREME = 1e19  # any value this large is some program's marker for no data
_NEGATIVE = (-999, -999.25, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999, -9999999, -32767, -32768)
_TYPE_LIMITS = (32767, 65535, 2**31 - 1, 1 - 2**31, -(2**31), 2**32 - 1)
_FILL_CODES = (*_NEGATIVE, *_TYPE_LIMITS)
_FILL_VALUES = (*_FILL_CODES, 9999, 99999, 999999, 1e6, 1e10, -1e10)
_CLIFF = 10  # times the steps between the cells beside it


def may_hold_fills(cells: np.ndarray, band: Band) -> bool:
    """A quick test that most pages fail: any cell as far from zero as a fill, besides the declared gaps."""
    if cells.dtype.itemsize == 1:
        return False
    far = np.count_nonzero(cells <= -999) + np.count_nonzero(cells >= 9999)
    declared = (np.count_nonzero(cells == value) for value in band.nodata if not -999 < value < 9999)
    return bool(far and far > sum(declared) and _present(cells, _FILL_VALUES, band))


def fill_codes(cells: np.ndarray, band: Band) -> list[float]:
    """The usual fills among class codes, unless the file names them as classes."""
    return [code for code in _present(cells, _FILL_CODES, band) if code not in band.classes.values]


def fill_values(cells: np.ndarray, band: Band, valid: np.ndarray | None) -> list[float]:
    """The usual fills that the surface around them does not lead up to. A seabed that passes through -999 m stays."""
    present = _present(cells, _FILL_VALUES, band)
    others = np.abs(cells, dtype=float) < EXTREME
    for value in (*band.nodata, *present):
        others &= cells != value
    if valid is not None:
        others &= valid
    return [value for value in present if not others.any() or is_cliff(cells, value, others)]


def is_cliff(cells: np.ndarray, value: float, others: np.ndarray) -> bool:
    """Whether the cells that hold a value stand off from the `others` beside them."""
    held = np.pad(cells == value, 1)
    rim = others & (held[:-2, 1:-1] | held[2:, 1:-1] | held[1:-1, :-2] | held[1:-1, 2:])
    if not rim.any():
        rim = others
    surface = np.where(others, cells.astype(float), np.nan)
    down = np.diff(surface, axis=0)[rim[1:] | rim[:-1]]
    across = np.diff(surface, axis=1)[rim[:, 1:] | rim[:, :-1]]
    steps = np.abs(np.concatenate([down, across]))
    steps = steps[steps > 0]  # level ground in whole metres still steps by one
    jump = np.percentile(np.abs(surface[rim] - value), 10, method="lower")
    return bool(jump > 0.1 * abs(value) and jump > _CLIFF * steps.sum() / max(len(steps), 1))


def _present(cells: np.ndarray, fills: tuple[float, ...], band: Band) -> list[float]:
    low, high = np.fmin.reduce(cells, axis=None), np.fmax.reduce(cells, axis=None)
    found: list[float] = []
    for fill in fills:
        # A Python number is compared at the precision of a float raster.
        if low <= fill <= high and (cells == fill).any():
            taken = np.array([*band.nodata, *found]).astype(cells.dtype)
            if not (taken == fill).any():
                found.append(float(fill))
    return found
