"""The default U-Net against the forest on real DEMs and land cover, with global and with per-tile scaling."""

from pathlib import Path
from typing import Any

import geoprep
import geoprep_models
from benchmarks.studies.trials import print_table, real_data, side_by_side
from geoprep.scoretext import with_interval

SITES = {
    "Zion, 8 classes": ("zion/srtm.tif", "zion/nlcd.tif", "EPSG:26912", 30),
    "Zion, 14 classes": ("zion/srtm.tif", "zion/nlcd2011.tif", "EPSG:26912", 30),
    "Aachen, CORINE": ("aachen/elevation.tif", "aachen/clc-aachen_clipped.tif", "EPSG:3035", 50),
    "Aachen, ESA CCI": ("aachen/elevation.tif", "aachen/ESA_CCI_2018_clip.tif", "EPSG:3035", 50),
    "Mount Hood, fuels": ("mt_hood/lf_elev_220_mt_hood_utm.tif", "mt_hood/lf_fbfm40_220_mt_hood_utm.tif", None, None),
}


def trial(work: Path, site: str, scaling: str) -> dict[str, Any]:
    (dem, cover, crs, res), land = SITES[site], real_data() / "land"
    name = f"{Path(cover).stem}-{scaling}"
    store = geoprep.tiles(land / dem, land / cover, crs=crs, res=res, out=work / f"{name}.zarr", overwrite=True)
    geoprep.split(store)
    run = geoprep_models.train("unet", store, set={"network.scaling": scaling}, out=work / name, overwrite=True)
    return run.summary()


def run(work: Path) -> None:
    real_data()
    results = side_by_side(trial, [(work, site, scaling) for scaling in ("global", "tile") for site in SITES])
    rows = []
    for site, facts, per_tile in zip(SITES, results, results[len(SITES) :], strict=False):
        metrics = facts["metrics"]
        controls = (metrics["controls"][name]["miou"] for name in ("majority", "forest"))
        lead = with_interval(metrics["lead"]["forest"], "miou", "+")
        rows.append(
            [
                site,
                *controls,
                metrics["test"]["miou"],
                lead,
                per_tile["metrics"]["test"]["miou"],
                f"{facts['seconds']:.0f} s",
            ]
        )
    print_table(["mIoU", "Majority", "Forest", "`unet`", "Lead over the forest", "Per-tile scaling", "Training"], rows)
