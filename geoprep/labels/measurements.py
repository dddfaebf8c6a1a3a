"""Telling a column of measurements, such as percent cover, from one of class codes."""

import re

import numpy as np

from geoprep.tables.numbers import is_blank
from geoprep.tables.table import Table

_CODE_HEADER = re.compile(
    r"class|code|label|type|categor|cluster|habitat|biotope|facies|substr|(land|world).?(cover|use)|lulc"
    r"|(?<![a-z])(id|dn|lc|clc|nlcd|unit|zone|group)(?![a-z])"
)
_PERCENT_HEADER = re.compile(r"%|percent|(?<![a-z])(pct|perc|pc)(?![a-z])")
_MOST_CODES = 30  # under a header that does not say that they are codes


def says_percent(table: Table, column: str) -> bool:
    """In its header or in a cell."""
    return bool(_PERCENT_HEADER.search(column.casefold()) or np.strings.endswith(table.text(column), "%").any())


def measurement_sign(table: Table, column: str) -> str:
    """What shows that a column holds measurements; empty if it may hold classes."""
    if not table.is_numeric(column):
        return ""
    texts = [text for text in dict.fromkeys(table.text(column).tolist()) if not is_blank(text)]
    plain = [text for text in texts if re.fullmatch(r"[-+]?\d*[.,]?\d+([eE][-+]\d\d)?", text)]
    numbers = np.unique([float(text.replace(",", ".")) for text in plain])
    header = column.casefold()
    coded = bool(_CODE_HEADER.search(header))
    if says_percent(table, column) and not (coded and len(numbers) and numbers.max() < 10):
        return "percentages"
    if not len(numbers):
        return ""
    described = f"{len(numbers):,} different numbers from {numbers[0]:g} to {numbers[-1]:g}"
    if (numbers % 1).any():
        subclasses = coded and len(numbers) <= _MOST_CODES and numbers[0] >= 1  # such as 1.1, 1.2 and 2.1
        return "" if subclasses else described
    return described if not coded and _are_amounts(numbers, header) else ""


def _are_amounts(numbers: np.ndarray, header: str) -> bool:
    """Whole percentages and counts are many, or spread from 0 towards 100. One large code, such as 99, is usual."""
    if len(numbers) > _MOST_CODES:
        return True
    if numbers[0] < 0 or not 10 < numbers[-1] <= 100:
        return False
    spread_from_zero = numbers[0] == 0 and (numbers[-1] == 100 or (numbers >= 20).sum() > 1)
    in_steps = len(numbers) > 11 and np.gcd.reduce(numbers.astype(int)) > 1
    return bool("cover" in header or spread_from_zero or in_steps)
