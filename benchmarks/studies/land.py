"""The default U-Net against the forest on real DEMs and land cover, with global and with per-tile scaling."""

from pathlib import Path
from typing import Any

import geoprep
import geoprep_models
from benchmarks.studies.trials import print_table, real_data, side_by_side
from geoprep.results.score_tables import with_interval

SITES = {
    "Zion, 8 classes": ("zion/srtm.tif", "zion/nlcd.tif", "EPSG:26912", 30),
    "Zion, 14 classes": ("zion/srtm.tif", "zion/nlcd2011.tif", "EPSG:26912", 30),
    "Aachen, CORINE": ("aachen/elevation.tif", "aachen/clc-aachen_clipped.tif", "EPSG:3035", 50),
    "Aachen, ESA CCI": ("aachen/elevation.tif", "aachen/ESA_CCI_2018_clip.tif", "EPSG:3035", 50),
    "Mount Hood, fuels": ("mt_hood/lf_elev_220_mt_hood_utm.tif", "mt_hood/lf_fbfm40_220_mt_hood_utm.tif", None, None),
}


def trial(work: Path, site: str, scaling: str | None) -> dict[str, Any]:
    """The scalings are compared on one split, and the default, which was designed after that, is scored on another."""
    (dem, cover, crs, res), land = SITES[site], real_data() / "land"
    name = f"{Path(cover).stem}-{scaling or 'default'}"
    store = geoprep.tiles(land / dem, land / cover, crs=crs, res=res, out=work / f"{name}.zarr", overwrite=True)
    geoprep.split(store, seed=0 if scaling else 1)
    settings = {"network.scaling": scaling, "augment.level": 0} if scaling else {}
    return geoprep_models.train("unet", store, set=settings, out=work / name, overwrite=True).summary()


def defaults(work: Path) -> None:
    rows = []
    for site, facts in zip(SITES, side_by_side(trial, [(work, site, None) for site in SITES]), strict=True):
        metrics = facts["metrics"]
        scores = [part["miou"] for part in (*metrics["controls"].values(), metrics["test"])]
        rows.append([site, *scores, with_interval(metrics["lead"]["forest"], "miou", "+"), f"{facts['seconds']:.0f} s"])
    print_table(["mIoU", "Majority", "Forest", "`unet`", "Lead over the forest", "Training"], rows)


def scalings(work: Path) -> None:
    results = side_by_side(trial, [(work, site, scaling) for site in SITES for scaling in ("global", "tile")])
    pairs = zip(SITES, results[::2], results[1::2], strict=True)
    rows = [[site, *(facts["metrics"]["test"]["miou"] for facts in pair)] for site, *pair in pairs]
    print_table(["mIoU", "Global scaling", "Per-tile scaling"], rows)


def run(work: Path) -> None:
    real_data()
    defaults(work)
    scalings(work)
