"""The real surveys on which maps are judged. Their labellers are credited in docs/data.md."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geoprep
from benchmarks.studies.trials import real_data

_OWN_CLASSES = ("macroalgae", "seagrasses", "unconsolidated", "consolidated")
_INVERTEBRATES = ("sponges", "coral", "hydroids", "bryozoa", "ascidians", "crinoids", "invertebrate", "anemones")


@dataclass(frozen=True)
class Site:
    rasters: str
    tables: str
    options: dict[str, Any]
    layer: dict[str, str] = field(default_factory=dict)

    def cut(self, out: Path, **options: Any) -> geoprep.Store:
        data = real_data()
        rasters, tables = sorted(data.glob(self.rasters)), sorted(data.glob(self.tables))
        if "broad.*" in self.options.values():
            options["classes"] = cover_map(tables, out.with_suffix(".csv"))
        layer = {name: data / path for name, path in self.layer.items()} or None
        return geoprep.patches(rasters, tables, layer=layer, out=out, overwrite=True, **self.options, **options)


def cover_map(tables: list[Path], path: Path) -> Path:
    """Point counts become five classes; sums and other columns are ignored."""
    columns = {name for table in tables for name in geoprep.info(table)["columns"] if name.startswith("broad.")}
    rows = ["source,target"]
    for name in sorted(columns):
        target = name.removeprefix("broad.")
        if target not in _OWN_CLASSES:
            target = "invertebrates" if any(kind in name for kind in _INVERTEBRATES) else ""
        rows.append(f"{name},{target}")
    path.write_text("\n".join(rows), encoding="utf-8")
    return path


_BAY, _DOMINANT = "marine/geographe_bay/", "Max_if_2_habitats_have_same"
_AUV, _VIDEO = (f"{_BAY}?PZ*.tif", f"{_BAY}dominant-auv*"), (f"{_BAY}?PZ*.tif", f"{_BAY}DTV*")
_TOWED = f"{_BAY}GB*.tif", f"{_BAY}dominant-towed*"
_CAPES = "marine/southwest_capes/swc*.tif", "marine/southwest_capes/*.csv"
_SOILS, _NDVI = ("points/ebergoetzen/dem.tif", "points/ebergoetzen/*.csv"), {"ndvi": "points/ebergoetzen/ndvi.tif"}
_ABROLHOS = "marine/abrolhos/*.tif", "marine/abrolhos/*.habitat.csv"
_COVER = ["Macroalgae", "Turf.algae", "Unconsolidated", "Consolidated"]


def _points(name: str) -> tuple[str, str]:
    return f"points/{name}/*.tif", f"points/{name}/*.csv"


# The method and its settings were chosen on these.
CHOSEN_ON = {
    "Geographe AUV, classes": Site(*_AUV, {"label": _DOMINANT}),
    "Geographe AUV, cover": Site(*_AUV, {"cover": [*_COVER, "Seagrasses", "Stony.corals", "Sponges", "Other"]}),
    "Geographe downward video, classes": Site(*_VIDEO, {"label": "dominant"}),
    "Geographe downward video, seagrass": Site(*_VIDEO, {"value": "total.seagrass"}),
    "Geographe towed video, classes": Site(*_TOWED, {"label": _DOMINANT}),
    "Geographe towed video, seagrass": Site(*_TOWED, {"value": "Seagrasses"}),
    "Capes, classes": Site(*_CAPES, {"label": "broad.*"}),
    "Capes, cover": Site(*_CAPES, {"cover": "broad.*"}),
    "Ecuador, landslides": Site(*_points("ecuador"), {"label": "lslpts"}),
    "Ebergötzen, soil types": Site(*_SOILS, {"label": "TAXGRSC"}, _NDVI),
    "Ebergötzen, sand": Site(*_SOILS, {"value": "SNDMHT_A"}, _NDVI),
}
KEPT_APART = {
    "Corsica, sediment classes": Site(*_points("corsica"), {"label": "classe_Folk_coarse"}),
    "Corsica, carbonate": Site(*_points("corsica"), {"value": "CaCO3"}),
    "Corsica, silt": Site(*_points("corsica"), {"value": "pc_silt"}),
    "Hunter, pH": Site(*_points("hunter"), {"value": "pH60_100cm"}),
    "Wadden, silt": Site(*_points("wadden"), {"value": "silt"}),
    "Wadden, grain size": Site(*_points("wadden"), {"value": "mdGrain"}),
    "Leigh, classes": Site("marine/leigh/*.tif", "marine/leigh/*.shp", {"label": "habitat"}),
    "Abrolhos, classes": Site(*_ABROLHOS, {"label": "broad.*"}),
    "Abrolhos, cover": Site(*_ABROLHOS, {"cover": "broad.*"}),
    "Ningaloo, cover": Site(*_points("ningaloo"), {"cover": "broad.*"}),
}
SITES = CHOSEN_ON | KEPT_APART
