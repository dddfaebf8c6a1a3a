from pathlib import Path

import pytest

from geoprep import GeoprepError
from geoprep.runtime.staging import Output, staged


def put(out, text, overwrite=False, inputs=()):
    with staged(Output(out, overwrite, inputs), "file") as draft:
        draft.write_text(text)


def test_an_existing_output_needs_overwrite():
    put("a.txt", "old")
    with pytest.raises(GeoprepError, match="--overwrite"):
        put("a.txt", "new")
    assert Path("a.txt").read_text() == "old"
    put("a.txt", "new", overwrite=True)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.txt", "new")]


def test_overwrite_spares_inputs_and_unrelated_folders():
    Path("thesis").mkdir()
    put("thesis/a.txt", "precious")
    with pytest.raises(GeoprepError, match="would replace the input"):
        put("thesis/a.txt", "new", overwrite=True, inputs=["thesis/../thesis/a.txt"])
    with pytest.raises(GeoprepError, match="not a store"), staged(Output("thesis", True), "store"):
        pass
    assert Path("thesis/a.txt").read_text() == "precious"


def test_a_second_job_on_one_output_is_refused_and_harms_nothing():
    with staged(Output("a.txt", True), "file") as draft:
        draft.write_text("first")
        with pytest.raises(GeoprepError, match="Another job"):
            put("a.txt", "second", overwrite=True)
    assert Path("a.txt").read_text() == "first"
