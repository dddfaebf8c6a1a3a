"""Planned dives against random and lawnmower dives of twice the length, on ten generated reefs.

One encoder is pretrained on another reef. Every dive gives the true label each 8 m of its transects,
to which the habitat recipe's head is fitted. Transit gives no labels; one set of random dives gets it free.
"""

from collections import defaultdict
from pathlib import Path

import geopandas
import numpy as np
import shapely
import shapely.ops
import torch

import geoprep
import geoprep_models
from benchmarks.studies.reefs import trained
from benchmarks.studies.trials import print_table, side_by_side
from geoprep.raster.pyramid import Pyramid
from geoprep.raster.settling.choices import Choices
from geoprep.raster.settling.settle import Purpose, settle
from geoprep.raster.stack import open_stack
from geoprep.synthetic.reef import HABITATS, Reef, generate_reef
from geoprep_models.heads.base import Examples
from geoprep_models.heads.process import Process
from geoprep_models.inference.sliding import Slider

SEEDS, KILOMETRES, SIZE, SPACING, REPEATS = range(1, 11), (1.5, 3, 6), 768, 4, 2  # the spacing is in cells of 2 m


def random_dive(cells: float, random: np.random.Generator) -> list[shapely.LineString]:
    """Eight straight transects anywhere."""
    heading, length = random.uniform(0, np.pi, 8), cells / 8
    half = np.column_stack([np.cos(heading), np.sin(heading)]) * length / 2
    centres = random.uniform(np.abs(half), SIZE - np.abs(half))
    return list(shapely.linestrings(np.stack([centres - half, centres + half], axis=1)))


def travelled(lines: list[shapely.LineString], cells: float) -> list[shapely.LineString]:
    """As much of the transects as fits the length, going each time to the nearest end of another."""
    left, done = lines[1:], lines[:1]
    cells -= lines[0].length
    while left and cells > 0:
        here = shapely.get_point(done[-1], -1)
        ways = [
            (here.distance(shapely.get_point(way, 0)), n, way)
            for n, line in enumerate(left)
            for way in (line, line.reverse())
        ]
        transit, number, line = min(ways, key=lambda way: way[0])
        done += [shapely.ops.substring(line, 0, cells - transit)] if cells - transit > SPACING else []
        cells -= transit + left.pop(number).length
    return done


def lawnmower(cells: float, random: np.random.Generator) -> list[shapely.LineString]:
    """Four legs and their turns over a square, at a random place and heading."""
    side, heading = cells / 5, random.uniform(0, np.pi) * (cells / 5 * 2**0.5 < SIZE)
    corners = np.column_stack([np.repeat(np.linspace(-0.5, 0.5, 4), 2), np.resize([-0.5, 0.5, 0.5, -0.5], 8)]) * side
    corners = corners @ [[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]]
    return [shapely.LineString(corners + random.uniform(-corners.min(axis=0), SIZE - corners.max(axis=0)))]


def planned(source: Path, reef: Reef, kilometres: float, seed: int) -> list[shapely.LineString]:
    out = source.with_name("plan.gpkg")
    geoprep.plan(source, budget=kilometres, seed=seed, out=out, overwrite=True)
    lines = geopandas.read_file(out, layer="transects").geometry.to_numpy()
    return list(shapely.transform(lines, lambda places: np.column_stack(reef.grid.to_cells(*places.T))))


def trial(work: Path, seed: int) -> dict[tuple[str, float], float]:
    folder = work / f"reef-{seed}"
    reef = generate_reef(SIZE, seed=seed)
    random = np.random.default_rng(seed)
    reef.write(folder)
    run, raster = geoprep_models.Run(work / "other" / "run"), folder / "bathymetry.tif"
    types = geoprep_models.predict(
        work / "other" / "unlabelled",
        raster,
        out=folder / "types.tif",
        types=8,
        report=False,
        workers=1,
        overwrite=True,
    ).path
    with open_stack(settle(raster, {}, Choices(), Purpose())) as stack:
        slider, pyramid = Slider(run.model(), run.task, stack, reef.grid, 1), Pyramid.of(stack, reef.grid)

        def seen(places: np.ndarray) -> Examples:
            column, row = np.clip(places, 0, SIZE - 1).astype(int).T
            known = ~np.isnan(reef.depth[row, column])
            context, labels = pyramid.at(places[known]), reef.habitat[row, column][known].astype(int)
            features = slider.features(places[known], torch.from_numpy(context)).numpy()
            return Examples(features, labels, labels, targets=np.eye(len(HABITATS))[labels], position=context[:, -6:])

        everywhere = seen(random.uniform(0, SIZE, (4000, 2)))

        def accuracy(lines: list[shapely.LineString]) -> float:
            points = [shapely.line_interpolate_point(line, np.arange(0, line.length, SPACING)) for line in lines]
            head = Process(len(HABITATS), "logits", slider.model.encoder().columns)
            head.fit(seen(shapely.get_coordinates(np.concatenate(points))), [], [])
            logits = head(torch.from_numpy(everywhere.features), torch.from_numpy(everywhere.position))
            return float(np.mean(logits.argmax(dim=1).numpy() == everywhere.labels))

        results = defaultdict(list)
        for kilometres in KILOMETRES:
            for _ in range(REPEATS):
                lines = random_dive(500 * kilometres, random)
                results["Random transects", kilometres].append(accuracy(travelled(lines, 500 * kilometres)))
                results["Random transects, free transit", kilometres].append(accuracy(lines))
                results["Lawnmower", kilometres].append(accuracy(lawnmower(500 * kilometres, random)))
            for name, source in (("Planned from terrain types", types), ("Planned from bathymetry", raster)):
                results[name, kilometres].append(accuracy(planned(source, reef, kilometres, seed)))
    return {key: float(np.mean(values)) for key, values in results.items()}


def run(work: Path) -> None:
    if not (work / "other" / "run").exists():
        (other := generate_reef(seed=0)).write(work / "other")
        trained(work / "other", other.dives)
    if not (work / "other" / "unlabelled").exists():  # the same encoder, as a survey without labels would have it
        store = geoprep.patches(work / "other" / "bathymetry.tif", random=2000, size=32, out=work / "other" / "u.zarr")
        start = {"init": work / "other" / "run", "set": {"steps": 0}}
        geoprep_models.train("habitat", store, out=work / "other" / "unlabelled", **start)
    results = side_by_side(trial, [(work, seed) for seed in SEEDS])
    names = dict.fromkeys(name for name, _ in results[0])
    rows = [[name, *(float(np.mean([scene[name, km] for scene in results])) for km in KILOMETRES)] for name in names]
    print_table(["Map accuracy", *(f"{km:g} km" for km in KILOMETRES)], rows)
