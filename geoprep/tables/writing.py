"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front, in the header too."""

    def as_text(cells: pd.Series) -> pd.Series:
        return cells.astype("string").str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)

    columns = [cells if pd.api.types.is_numeric_dtype(cells) else as_text(cells) for _, cells in table.items()]
    pd.concat(columns, axis=1).to_csv(path, header=as_text(pd.Series(table.columns)).tolist(), index=False)
