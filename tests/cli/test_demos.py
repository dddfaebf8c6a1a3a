import functools
import shlex
from pathlib import Path

import pytest

import geoprep_models
from geoprep.synthetic import country, mars, reef
from geoprep_cli.app import main


@pytest.mark.parametrize(("scene", "made"), [("seafloor", "plan.gpx"), ("land", "map.tif"), ("mars", "masks/overlays")])
def test_a_small_demo_and_a_command_that_it_prints(scene, made, monkeypatch):
    train, write_scenes, lines = geoprep_models.train, mars.write_scenes, []
    brief = functools.wraps(train)(lambda *inputs, **options: train(*inputs, **options | {"set": {"steps": 2}}))
    monkeypatch.setattr(geoprep_models, "train", brief)
    monkeypatch.setattr(reef, "generate_reef", functools.partial(reef.generate_reef, 400, 4, 12))
    monkeypatch.setattr(country, "write_country", functools.partial(country.write_country, size=600))
    monkeypatch.setattr(
        mars,
        "write_scenes",
        lambda folder, count, size, *rest, **options: write_scenes(folder, 20, 48, *rest, **options),
    )
    page = geoprep_models.demo(scene, out="my demo", echo=lines.append)
    assert "synthetic" in lines[0] and "synthetic" in page.read_text("utf-8") and Path("my demo", made).exists()
    with pytest.raises(SystemExit) as ended:
        main([*shlex.split(lines[1])[2:], "--overwrite"])
    assert not ended.value.code
