import inspect
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import geoprep
import geoprep_models
from geoprep_cli.app import app, main


@pytest.fixture
def run(capsys):
    def call(*words):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, words)))
        assert not ended.value.code, ended.value.code
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in words else printed

    return call


def python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)


def test_from_raw_files_to_a_report_in_which_users_text_stays_text(run, reef_folder):
    table = pd.read_csv(reef_folder / "dives.csv").replace({"Sand": '<b>&"', "Boulders": r"$\bad$"})
    table = table.replace({"Kelp reef": "../x"}).assign(image="=" + table["image"])
    table.loc[::9, "habitat"] = ""
    table.to_csv("dives.csv", index=False)
    raster = reef_folder / "bathymetry.tif"
    store = run(
        "patches", raster, "--points", "dives.csv", "--label", "habitat", "--size", 8, 12, "-o", "s.zarr", "--json"
    )
    assert store["samples"] + sum(store["dropped"].values()) == len(table) and store["arrays"]["patch_12"][2] == 12
    assert "Labels left to train on" in run("split", "s.zarr", "--folds", 3)
    Path("mine.yaml").write_text(run("zoo", "supervised"))
    assert "Test: Accuracy" in run("train", "mine.yaml", "s.zarr", "--set", "epochs=1", "network.width=8", "-o", "run")
    assert run("evaluate", "run", "--json")["test"]["samples"] == store["labelled"]
    assert "Terrain forest" in run("evaluate", "run", "s.zarr")
    run("embed", "run", "s.zarr", "-o", "e.npz")
    run("suggest", "run", "--count", 5, "-o", "first.csv")
    assert pd.read_csv("first.csv")["id"].str.startswith("'=").all()
    run("export", "s.zarr", "-o", "s.gpkg")
    run("report", "s.zarr", "run", "-o", "r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "<b>" not in page and "&lt;b&gt;&amp;" in page and "synthetic" in page
    assert page.count("<img") == page.count('src="data:image/png') >= 8 and "no hillshade" not in page
    for path, kind in ((raster, "raster"), ("dives.csv", "table"), ("s.zarr", "store"), ("run", "run")):
        assert run("info", path, "--json")["type"] == kind and run("info", path)


@pytest.mark.parametrize("command", app.registered_commands, ids=lambda command: command.callback.__name__)
def test_each_command_is_a_public_function_with_the_same_options_and_defaults(command):
    name = command.callback.__name__
    functions = [getattr(package, name) for package in (geoprep, geoprep_models) if name in package.__all__]
    accepted = {key: value for each in functions for key, value in inspect.signature(each).parameters.items()}
    offered = inspect.signature(command.callback).parameters
    assert accepted.keys() - offered.keys() <= {"run", "source", "more", "echo", "show"}  # renamed, or Python's alone
    for option, parameter in offered.items():
        if option != "json":
            assert option in accepted
            assert parameter.default in (None, inspect.Parameter.empty, accepted[option].default)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("patches nowhere.tif --random 5 -o s.zarr", "nowhere.tif does not exist"),
        ("split nowhere.zarr", "nowhere.zarr does not exist"),
        ("evaluate .", "not a finished run"),
        ("train simclear s.zarr -o run", "neither a recipe"),
        ("train simclr s.zarr --set epoch=3 -o run", "epoch is not a setting"),
    ],
)
def test_a_mistake_is_one_line(words, message):
    with pytest.raises(SystemExit, match=f"^Error: .*{message}[^\n]*$"):
        main(words.split())
    assert not list(Path().iterdir())


def test_help_loads_nothing_heavy():
    blocked = "import sys; sys.modules.update(dict.fromkeys(['torch', 'numba', 'rasterio', 'numpy', 'pandas']));"
    assert "patches" in python(blocked + "from geoprep_cli.app import main; main(['--help'])").stdout


def test_a_model_command_without_the_extra_says_what_to_install():
    ended = python(
        "import sys; sys.modules['torch'] = None; from geoprep_cli.app import main; main('train simclr s -o r'.split())"
    )
    assert ended.returncode == 1 and "geoprep[models]" in ended.stderr and "Traceback" not in ended.stderr
