"""What the studies share: real data, one process a core, and tables."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import geoprep
from geoprep.runtime.workers import available_cores
from geoprep.synthetic.reef import generate_reef


def real_data() -> Path:
    folder = Path(os.environ.get("GEOPREP_TEST_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        raise SystemExit("Skipped: this needs real survey data. Set GEOPREP_TEST_DATA to its folder.")
    return folder


def side_by_side(trial: Callable[..., Any], cases: Iterable[Sequence[Any]]) -> list[Any]:
    """Small networks train faster one to a core than each on all cores."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(available_cores(), multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(trial, *zip(*cases, strict=True)))


def photo_reef(folder: Path, seed: int, random: int = 3000, **scene: Any) -> geoprep.Store:
    generate_reef(seed=seed, **scene).write(folder, photos=True)
    options = {"label": "habitat", "photos": folder / "photos", "photo_size": 48, "random": random, "overwrite": True}
    return geoprep.patches(folder / "bathymetry.tif", folder / "dives.csv", out=folder / "reef.zarr", **options)


def mean_and_range(values: Sequence[float], sign: str = "") -> str:
    return f"{np.mean(values):{sign}.3f} ({min(values):{sign}.2f} to {max(values):{sign}.2f})"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print()
