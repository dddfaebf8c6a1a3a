"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    safe = {name: table[name].astype("string").str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True) for name in texts}
    table.assign(**safe).to_csv(path, index=False, encoding="utf-8")
