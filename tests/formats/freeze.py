"""Make the small store and runs that pin a format. Run it once for each new format: python -m tests.formats.freeze"""

import contextlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import rioxarray
import torch

import geoprep
import geoprep_models
from geoprep.results.run import RUN_FORMAT
from geoprep.synthetic.reef import generate_reef

if __name__ == "__main__":
    folder = Path(__file__).with_name(str(RUN_FORMAT))
    folder.mkdir()
    with contextlib.chdir(folder):
        reef = generate_reef(size=300, dives=3, spacing=40, seed=3)
        reef.write(Path("scene"))
        depth = rioxarray.open_rasterio("scene/bathymetry.tif").load()
        store = geoprep.patches(depth, reef.dives, label="habitat", size=8, out="store")
        geoprep.split(store, folds=2)
        run = geoprep_models.train("habitat", store, set={"steps": 5, "network.width": 4}, out="run")
        logits = run.model()({name: torch.from_numpy(store[name]) for name in ("patch_8", "context")}).detach().numpy()
        arrays = {
            name: np.array(store[name].tolist(), None if name in ("id", "group") else store[name].dtype)
            for name in store.names
        }
        np.savez_compressed("expected.npz", logits=logits, **arrays)
        facts = replace(run.facts, store=replace(run.facts.store, path="store"), options={}).to_json()
        Path("run/run.json").write_text(json.dumps(facts, indent=1))
        for bulky in ("scene", "run/logs/tensorboard", "run/checkpoints"):
            shutil.rmtree(bulky)
        for needless in ("run/report.html", "run/.geoprep"):
            Path(needless).unlink()
