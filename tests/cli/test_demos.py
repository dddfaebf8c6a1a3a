import shlex
from pathlib import Path

import pytest

import geoprep_models
from geoprep_cli.app import main


@pytest.mark.parametrize(("scene", "made"), [("seafloor", "plan.gpx"), ("land", "map.tif"), ("mars", "masks/overlays")])
def test_a_small_demo_and_a_command_that_it_prints(scene, made, small):
    lines = []
    page = geoprep_models.demo(scene, out="my demo", echo=lines.append)
    assert "synthetic" in lines[0] and "synthetic" in page.read_text("utf-8") and Path("my demo", made).exists()
    with pytest.raises(SystemExit) as ended:
        main([*shlex.split(lines[1])[2:], "--overwrite"])
    assert not ended.value.code
