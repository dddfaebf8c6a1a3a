import errno
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import geoprep
from geoprep import GeoprepError
from geoprep.raster.writing.cogs import CogWriter
from geoprep.runtime import journal
from geoprep.store import chunks
from geoprep.store.writer import StoreWriter
from geoprep_cli.app import main
from tests.scaling import jobs


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("job", ["patches", "predict", "train"])
def test_kills_at_random_moments_lose_nothing(job, inputs):
    """Set GEOPREP_KILLS for more."""
    command = [sys.executable, "-m", "tests.scaling.killing", inputs, job, os.environ.get("GEOPREP_KILLS", "2")]
    subprocess.run(
        command, check=True, env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OMP_NUM_THREADS": "1"}
    )


@pytest.mark.parametrize(
    ("job", "step", "stop"),
    [
        (jobs.patches, (StoreWriter, "append"), 9),
        (jobs.tiles, (StoreWriter, "append"), 2),
        (jobs.images, (StoreWriter, "append"), 2),
        (jobs.predict, (CogWriter, "write"), 16),
    ],
)
def test_resuming_skips_finished_work_and_gives_the_same_bytes(job, step, stop, inputs, monkeypatch):
    monkeypatch.setattr(journal, "_SECONDS_BETWEEN_SAVES", 0)
    original = getattr(*step)

    def counted(limit=None, **options):
        def effect(*arguments):
            if calls.call_count - 1 == limit:
                raise KeyboardInterrupt
            original(*arguments)

        with mock.patch.object(*step, autospec=True, side_effect=effect) as calls:
            job(inputs, overwrite=True, **options)
        return calls.call_count

    total, whole = counted(), jobs.written()
    with pytest.raises(KeyboardInterrupt):
        counted(stop)
    assert jobs.written() == whole and job(inputs, dry_run=True).count > 0
    assert counted(resume=True) < total and jobs.written() == whole


def test_resume_refuses_another_job(inputs, monkeypatch):
    monkeypatch.setattr(journal, "_SECONDS_BETWEEN_SAVES", 0)
    with mock.patch.object(StoreWriter, "finish", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        jobs.patches(inputs)
    with pytest.raises(GeoprepError, match="other inputs or options"):
        jobs.patches(inputs, seed=1, resume=True)


@pytest.mark.parametrize("change", [{"raster_crs": 3007}, {"nodata": 17}, {"z_unit": "ft"}])
def test_resume_notices_every_option_that_changes_how_rasters_are_read(inputs, monkeypatch, change):
    monkeypatch.setattr(journal, "_SECONDS_BETWEEN_SAVES", 0)
    options = {"size": 20, "out": "out.zarr", "raster_crs": 3006}
    with mock.patch.object(StoreWriter, "finish", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        geoprep.tiles(inputs / "bathymetry.tif", **options)
    with pytest.raises(GeoprepError, match="other inputs or options"):
        geoprep.tiles(inputs / "bathymetry.tif", resume=True, **options | change)


def test_a_full_disk_is_one_line_and_spares_the_old_store(inputs):
    jobs.patches(inputs)
    before, full = jobs.written(), OSError(errno.ENOSPC, "No space left on device")
    with mock.patch.object(chunks, "write_chunk", side_effect=full), pytest.raises(SystemExit, match="Free some space"):
        main(["patches", str(inputs / "bathymetry.tif"), "--random", "50", "-o", "out.zarr", "--overwrite"])
    assert jobs.written() == before


def test_check_names_every_damaged_chunk(inputs):
    store = jobs.patches(inputs)
    assert geoprep.info(store, check=True)["checked"]
    (store.path / "patch_32/c.1.0.0.0").unlink()
    (store.path / "x/c.0").write_bytes(b"overwritten")
    with pytest.raises(GeoprepError, match=r"c\.1\.0\.0\.0 is missing.*c\.0 is damaged"):
        geoprep.info(store, check=True)


def test_a_dry_run_counts_and_writes_nothing(inputs):
    size = geoprep.patches(inputs / "bathymetry.tif", random=1000, size=10, dry_run=True, out="out.zarr")
    assert (size.count, size.raw_bytes) == (1000, 400_000) and not list(Path().iterdir())
