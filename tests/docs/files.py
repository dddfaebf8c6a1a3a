"""The files that the manual's examples name, generated at a small size."""

import shutil
from pathlib import Path

import cv2
import numpy as np

import geoprep
import geoprep_models
from geoprep.synthetic.country import write_country
from geoprep.synthetic.mars import write_scenes
from geoprep.synthetic.reef import generate_reef


def write_all():
    _seafloor()
    write_country(Path(), size=600)
    Path("dem").rename("dem_tiles")
    Path("landcover.tif").rename("nmd.tif")
    geoprep.tiles("dem_tiles", "nmd.tif", classes="nmd5", size=16, res=0.002, out="land.zarr")
    _mars()
    _chessboards()


def _seafloor():
    reef = generate_reef(300, 3, 14, seed=3)
    reef.write(Path(), photos=True)
    for old, new in (("bathymetry.tif", "bathy.tif"), ("photos", "images")):
        Path(old).rename(new)
    table = reef.dives.assign(habitat=reef.dives["habitat"].mask(reef.dives.index % 9 == 0))
    table.to_csv("dive.csv", index=False)
    rows = list(enumerate(reef.dives.itertuples()))
    poses = (f"{n} 1.5 {r.latitude} {r.longitude} 0 0 30 0 0 0 {r.image} {r.image} 2 1 0" for n, r in rows)
    Path("stereo_pose_est.data").write_text("\n".join(poses))
    Path("image_labels.data").write_text("\n".join(f"{n} 1.5 {r.image} {r.image} {r.truth}" for n, r in rows))
    Path("predicted").mkdir()
    reef.dives[["image"]].assign(**{"class": reef.dives["habitat"]}).to_csv("predicted/predictions.csv", index=False)
    geoprep.patches("bathy.tif", "dive.csv", label="habitat", photos="images", photo_size=32, out="reef.zarr")
    geoprep.split("reef.zarr")
    geoprep.images("images", size=32, out="photos.zarr")
    geoprep_models.train("habitat", "reef.zarr", set={"steps": 2, "network.width": 4}, out="runs/habitat")
    shutil.copytree("runs/habitat", "runs/other")


def _mars():
    folder, root = write_scenes("scenes", 30, 48), Path("ai4mars-dataset-merged-0.1/msl")
    for number, image in enumerate(sorted(folder.glob("images/*/*"))):
        stem = f"NLA_{397681000 + number}EDR_F{number // 3:03}0000AUT_04096M1"
        mask = f"test/masked-gold-min3-100agree/{stem}_merged.png" if number < 6 else f"train/{stem}.png"
        for path in (root / "images/edr" / f"{stem}.JPG", root / "labels" / mask):
            path.parent.mkdir(parents=True, exist_ok=True)
            source = image if path.suffix == ".JPG" else str(image).replace("images", "masks")
            cv2.imwrite(str(path), cv2.imread(str(source), cv2.IMREAD_GRAYSCALE))
    shutil.copytree(folder / "images", "new_images")
    geoprep.images(root, size=32, out="real.zarr")
    for name in ("source", "masks", "tags"):
        geoprep.images(folder, classes="ai4mars", size=32, out=f"{name}.zarr")


def _chessboards():
    """Seen through an equidistant lens, from a few angles."""
    Path("chessboards").mkdir()
    row, column = np.indices((480, 640))
    offset = ((column - 320) + 1j * (row - 240)) / 280
    aside = np.sin(np.abs(offset)) * np.exp(1j * np.angle(offset))
    rays = np.stack([aside.real, aside.imag, np.cos(np.abs(offset))], axis=-1)
    for number, turn in enumerate(np.random.default_rng(0).uniform(-0.4, 0.4, (6, 3))):
        seen = rays @ cv2.Rodrigues(turn)[0]
        x, y = (8 * seen[..., axis] / np.maximum(seen[..., 2], 1e-3) + half for axis, half in enumerate((5, 3.5)))
        dark = (x > 0) & (x < 10) & (y > 0) & (y < 7) & ((np.floor(x) + np.floor(y)) % 2 == 0)
        cv2.imwrite(f"chessboards/{number}.png", cv2.GaussianBlur(np.uint8(230 - 200 * dark), (0, 0), 1))
    shutil.copytree("chessboards", "frames")
