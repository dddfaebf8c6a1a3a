import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zarr

import geoprep
from geoprep import GeoprepError


@pytest.fixture
def copy(reef_store):
    return Path(shutil.copytree(reef_store.path, "copy.zarr"))


def test_zarr_reads_what_geoprep_reads(reef_store):
    group = zarr.open_group(reef_store.path, mode="r")
    assert sorted(group.array_keys()) == reef_store.names
    for name, array in group.arrays():
        assert array.metadata.dimension_names[0] == "sample"
        np.testing.assert_array_equal(array[:], reef_store[name])
    picked = np.array([500, 3, 3, 77])
    np.testing.assert_array_equal(reef_store.array("patch_16").read(picked), group["patch_16"][:][picked])
    assert len(pickle.loads(pickle.dumps(reef_store))) == len(reef_store)


def test_xarray_opens_it_alone_and_without_warnings(reef_store):
    script = (
        "import sys, warnings, xarray; sys.modules['geoprep'] = None; warnings.simplefilter('error', RuntimeWarning);"
        "d = xarray.open_zarr(sys.argv[1], chunks=None).load();"
        "print(d.label.dtype, d.split.dtype, d.x.dtype, *d.patch_16.dims, d.label.flag_meanings.split()[1])"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script, reef_store.path], capture_output=True, text=True, check=True
    )
    assert printed.stdout.split() == ["int16", "int8", "float64", "sample", "band", "y_16", "x_16", "Burrowed_mud"]


@pytest.mark.parametrize(("change", "message"), [({"complete": False}, "incomplete"), ({"format": 99}, "Upgrade")])
def test_incomplete_and_newer_stores_are_refused(copy, change, message):
    metadata = json.loads((copy / "zarr.json").read_text())
    metadata["attributes"]["geoprep"] |= change
    (copy / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(GeoprepError, match=message):
        geoprep.open_store(copy)


@pytest.mark.parametrize("name", ["patch_16", "label", "id"])
def test_missing_and_damaged_chunks_are_errors_not_fill_values(copy, name):
    chunk = next((copy / name).glob("c.0*"))
    content = bytearray(chunk.read_bytes())
    content[len(content) // 2] ^= 1
    chunk.write_bytes(content)
    with pytest.raises(GeoprepError, match="damaged"):
        geoprep.open_store(copy)[name]
    chunk.unlink()
    with pytest.raises(GeoprepError, match="missing"):
        geoprep.open_store(copy)[name]
