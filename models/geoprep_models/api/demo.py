"""`geoprep demo`: a whole workflow on a generated scene."""

import importlib
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geoprep
import geoprep_models
from geoprep.runtime.arguments import as_list
from geoprep.runtime.demo_folders import demo_folder
from geoprep.runtime.errors import require_choice
from geoprep.runtime.options import Seeded, Writes, command

_CHECKS = ("checks.gpkg", "checked.csv", "accuracy.html")
# What each scene writes, besides outputs that list their own files.
_FILES = {
    "seafloor": ("bathymetry.tif", "truth.tif", "dives.csv", "map.tif", "plan.gpkg", "report.html", *_CHECKS),
    "land": ("dem/tile_[1-4].tif", "landcover.tif", "dem.tif", "truth.tif", "terrain.tif", "map.tif", "report.html"),
    "mars": (
        *(
            f"{camera}/{name}"
            for camera in ("simulator", "camera")
            for name in ("*/site_???/scene_?????.png", "tags.csv", "SYNTHETIC.txt")
        ),
        "report.html",
    ),
}


@dataclass(frozen=True)
class _Steps:
    """Calls public functions, first printing the command that does the same."""

    echo: Callable[[str], None]
    show: Callable[[str, Any], None]

    def __call__(self, function: Callable[..., Any], *inputs: Any, **options: Any) -> None:
        words = ["geoprep", function.__name__, *map(str, inputs)]
        for name, values in options.items():
            flag = "-o" if name == "out" else "--" + name.replace("_", "-")
            for value in as_list(values):
                words += [flag] if value is True else [flag, str(value)]
        self.echo("\n$ " + shlex.join(words))
        self.show(function.__name__, function(*inputs, **options, **({"overwrite": True} if "out" in options else {})))


@dataclass(frozen=True, kw_only=True)
class DemoOptions(Writes, Seeded):
    scene: str = field(default="seafloor", kw_only=False, doc="seafloor, land or mars.")
    echo: Callable[[str], None] = field(default=print, doc="Receives each command line before its step runs.")
    show: Callable[[str, Any], None] = field(
        default=lambda command, result: None, doc="Receives each command's name and result."
    )


@command(DemoOptions)
def demo(options: DemoOptions) -> Path:
    """Generate a scene in `out` and run its workflow.

    Returns:
        The report's path.

    Examples:
        >>> geoprep_models.demo(out="demo", echo=lambda line: None).name
        'report.html'
    """
    require_choice("The demo", options.scene, _SCENES)
    importlib.import_module("torch")  # without the models extra, fail before any work
    with demo_folder(options.output, _FILES[options.scene]) as folder:
        options.echo(f"Generating a synthetic {options.scene} scene in {folder}. It shows no real place.")
        _SCENES[options.scene](folder, options.seed, _Steps(options.echo, options.show))
    return folder / "report.html"


def _seafloor(folder: Path, seed: int, step: _Steps) -> None:
    import pandas as pd

    from geoprep.synthetic.reef import generate_reef

    reef = generate_reef(seed=seed)
    reef.write(folder)
    raster = folder / "bathymetry.tif"
    store = folder / "reef.zarr"
    run = folder / "habitat"
    step(geoprep.patches, raster, points=folder / "dives.csv", label="habitat", random=5000, out=store)
    step(geoprep.split, store)
    step(geoprep_models.train, "habitat", store, out=run)
    step(geoprep_models.evaluate, run)
    step(geoprep_models.predict, run, raster, out=folder / "map.tif")
    step(geoprep.sample, folder / "map.tif", count=400, out=folder / "checks.gpkg")
    step.echo("\nThe scene's true habitats stand in for a drop camera at each point.")
    reef.visit(pd.read_csv(folder / "checks.csv")).to_csv(folder / "checked.csv", index=False)
    step(
        geoprep.assess,
        folder / "map.tif",
        points=folder / "checked.csv",
        label="reference",
        out=folder / "accuracy.html",
    )
    step(geoprep.plan, folder / "map.tif", budget=4, max_depth=60, out=folder / "plan.gpkg")
    step(geoprep.report, store, run, folder / "map.tif", out=folder / "report.html")


def _land(folder: Path, seed: int, step: _Steps) -> None:
    from geoprep.synthetic.country import write_country

    write_country(folder, seed=seed)
    dem = folder / "dem"
    cover = folder / "landcover.tif"
    store = folder / "land.zarr"
    run = folder / "unet"
    step(geoprep.align, dem, crs="EPSG:3006", res=30, out=folder / "dem.tif")
    step(geoprep.align, cover, like=folder / "dem.tif", classes="nmd5", out=folder / "truth.tif")
    step(geoprep.terrain, folder / "dem.tif", layer=["slope", "hillshade"], out=folder / "terrain.tif")
    step(geoprep.tiles, dem, mask=cover, classes="nmd5", like=folder / "dem.tif", size=48, out=store)
    step(geoprep.split, store)
    step(geoprep_models.train, "unet", store, set="steps=800", out=run)
    step(geoprep_models.evaluate, run)
    step(geoprep_models.predict, run, dem, out=folder / "map.tif")
    step(geoprep.report, store, run, folder / "map.tif", out=folder / "report.html")


def _mars(folder: Path, seed: int, step: _Steps) -> None:
    """Clean views from a rover and a drone have labels. A grainy fisheye stands in for the real camera."""
    from geoprep.synthetic.mars import write_scenes

    source, target, run = folder / "source.zarr", folder / "target.zarr", folder / "uda"
    write_scenes(folder / "simulator", 320, 96, "both", seed=2 * seed)
    write_scenes(folder / "camera", 160, 144, "rover", fisheye=True, seed=2 * seed + 1)
    step(geoprep.images, folder / "simulator", classes="ai4mars", size=96, out=source)
    step(geoprep.images, folder / "camera", classes="ai4mars", lens="ingenuity", size=96, out=target)
    step(geoprep.split, target)
    step(
        geoprep_models.train,
        "segformer-uda",
        source,
        target=target,
        set=["steps=300", "network.photo_size=64"],
        out=run,
    )
    step(geoprep_models.evaluate, run, target)
    step(geoprep.defisheye, folder / "camera" / "images" / "site_000", lens="ingenuity", out=folder / "straight")
    step(geoprep_models.predict, run, folder / "straight", overlays=True, out=folder / "masks")
    step(geoprep.report, source, target, run, out=folder / "report.html")


_SCENES = {"seafloor": _seafloor, "land": _land, "mars": _mars}
