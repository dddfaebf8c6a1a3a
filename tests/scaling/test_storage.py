"""Against an S3 server and a web server on loopback."""

import functools
import subprocess
import sys
import uuid
from pathlib import Path
from unittest import mock

import pytest
import s3fs
import torch
from numpy.testing import assert_array_equal

import geoprep
import geoprep_models
from geoprep import GeoprepError
from geoprep.runtime.paths import as_path, leased

# GDAL holds the interpreter's lock while it opens a file, so the servers are processes of their own.
S3 = """
from moto.server import ThreadedMotoServer
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
port = server.get_host_and_port()[1]
"""
WEB = """
import flask, threading, werkzeug.serving
app = flask.Flask("files", static_folder=sys.argv[1], static_url_path="")
server = werkzeug.serving.make_server("127.0.0.1", 0, app, threaded=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
port = server.port
"""


def serving(script, *arguments):
    command = [sys.executable, "-c", f"import sys\n{script}\nprint(port, flush=True); sys.stdin.read()", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f"127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


@pytest.fixture(scope="module")
def s3():
    for host in serving(S3):
        settings = {"ENDPOINT_URL": f"http://{host}", "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
        settings |= {"DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}
        with mock.patch.dict("os.environ", {f"AWS_{name}": value for name, value in settings.items()}):
            yield s3fs.S3FileSystem(use_listings_cache=False)


@pytest.fixture
def bucket(s3, inputs):
    name = uuid.uuid4().hex
    s3.mkdir(name)
    for file in ("bathymetry.tif", "dives.csv"):
        s3.put_file(str(inputs / file), f"{name}/{file}")
    return f"s3://{name}"


@pytest.fixture(scope="module")
def web(inputs):
    yield from serving(WEB, str(inputs))


def test_a_whole_workflow_in_a_bucket(bucket, inputs):
    raster, local = f"{bucket}/bathymetry.tif", geoprep.open_store(inputs / "s.zarr")
    geoprep.patches(raster, random=9, size=4, out=f"{bucket}/s.zarr")
    store = geoprep.patches(
        raster, f"{bucket}/dives.csv", label="habitat", size=8, out=f"{bucket}/s.zarr", overwrite=True
    )
    assert store.header.fingerprint == local.header.fingerprint and "patch_4" not in store.to_xarray()
    run = geoprep_models.train("habitat", store, set={"steps": 3, "network.width": 4}, out=f"{bucket}/run")
    torch.testing.assert_close(run.model().state_dict(), geoprep_models.load(inputs / "run").state_dict())
    batches = geoprep_models.loader(
        store, "patch_8", None, shuffle=False, num_workers=1, multiprocessing_context="fork"
    )
    assert_array_equal(torch.cat([batch["patch_8"] for batch in batches]), local["patch_8"])
    made = geoprep_models.predict(f"{bucket}/run", raster, report=False, out=f"{bucket}/map.tif")
    assert made.summary()["width"] == 300 and "ground" in made.summary()["files"]
    assert geoprep.plan(made, budget=1, out=f"{bucket}/plan.gpkg")["files"][1] == f"{bucket}/plan.csv"


def test_a_bucket_refuses_a_second_writer_and_keeps_the_old_store_when_an_upload_fails(bucket):
    cut = functools.partial(geoprep.patches, f"{bucket}/bathymetry.tif", size=4, out=f"{bucket}/s.zarr", overwrite=True)
    cut(random=9)
    with leased(as_path(f"{bucket}/s.zarr")), pytest.raises(GeoprepError, match="Another job"):
        cut(random=20)
    with (
        mock.patch.object(s3fs.S3FileSystem, "_put_file", side_effect=TimeoutError),
        pytest.raises(GeoprepError, match="cannot be reached"),
    ):
        cut(random=20)
    assert geoprep.info(f"{bucket}/s.zarr", check=True)["samples"] == 9


def test_credentials_in_a_url_are_used_but_never_kept(web, inputs):
    base, token = f"http://ann:hunter2@{web}", "?signature=hunter2"
    store = geoprep.patches(
        f"{base}/bathymetry.tif{token}", f"{base}/dives.csv{token}", label="habitat", size=8, out="s.zarr"
    )
    assert store.header.fingerprint == geoprep.open_store(f"{base}/s.zarr").header.fingerprint
    run = geoprep_models.train("simclr", f"{base}/s.zarr", set={"steps": 2}, out="run")
    geoprep.report(store, run, out="r.html")
    assert [path for path in Path().rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []
    for action in (lambda: geoprep.info(f"{base}/no.tif{token}"), lambda: geoprep.info(f"{base}/no.csv{token}")):
        with pytest.raises(GeoprepError, match=r"/no\.") as raised:
            action()
        assert "hunter2" not in str(raised.value)
