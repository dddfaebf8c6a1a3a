"""Whichever rename a job dies at, the next command finds the old output or the new one, whole."""

import itertools
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import geoprep
from geoprep import GeoprepError
from geoprep.runtime.outputs import disk
from geoprep.runtime.staging import Output, kind_of, staged
from tests.scaling import jobs


def dies_at(rename, job):
    """Whether the job got as far as that rename. Nothing is tidied up, as after a kill."""
    child = os.fork()
    if not child:
        count = itertools.count()

        def mortal(move):
            return lambda *places: os._exit(9) if next(count) == rename else move(*places)

        os.rename, os.replace, disk.exchange = mortal(os.rename), mortal(os.replace), lambda *folders: False
        try:
            job()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


def put_layers(text):
    with staged(Output("out.tif", overwrite=True), "file") as draft:
        for name in ("out.tif", "out_a.tif", f"out_{text}.tif"):
            draft.with_name(name).write_text(text)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("change", ["split", "append", "layers"])
def test_a_kill_at_any_rename(change, reef_folder, monkeypatch):
    raster, table = reef_folder / "bathymetry.tif", pd.read_csv(reef_folder / "dives.csv")
    Path("old").mkdir()
    monkeypatch.chdir("old")
    options = {"label": "habitat", "size": 4, "out": "out.zarr", "workers": 1}
    geoprep.split(geoprep.patches(raster, table[::8], **options), by="random", folds=2)
    put_layers("old")
    job = {
        "split": lambda: geoprep.split("out.zarr", by="random"),
        "append": lambda: geoprep.patches(raster, table[1::8], append=True, **options),
        "layers": lambda: put_layers("new"),
    }[change]
    old, states = jobs.written(), []
    for rename in itertools.count():
        monkeypatch.chdir(shutil.copytree("../old", f"../{rename}"))
        died = dies_at(rename, job)
        assert (kind_of("out.zarr"), kind_of("out.tif")) == ("store", "file")
        states.append({name: digest for name, digest in jobs.written().items() if ".partial/" not in name})
        if not died:
            break
    assert len(states) > 2 and states[-1] != old and all(state in (old, states[-1]) for state in states)


def test_finished_work_is_kept_when_the_last_move_fails(monkeypatch):
    put_layers("old")
    old, replace = jobs.written(), os.replace

    def locked(source, target):
        if Path(source).name == "out_a.tif" and Path(source).parent == Path.cwd():
            raise PermissionError(13, "in use")
        replace(source, target)

    monkeypatch.setattr(os, "replace", locked)
    with pytest.raises(GeoprepError, match=r"open in a program.*finished work is kept"):
        put_layers("new")
    assert jobs.written() == old and [path.read_text() for path in Path().glob(".*/**/out_new.tif")] == ["new"]
