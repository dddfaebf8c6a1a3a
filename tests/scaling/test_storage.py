"""Against an S3 server and a web server on loopback."""

import functools
import re
import shutil
import uuid
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import rasterio.shutil
import s3fs
import torch
from numpy.testing import assert_array_equal

import geoprep
import geoprep_models
from geoprep import GeoprepError
from geoprep.runtime import retries
from geoprep.runtime.paths import as_path, leased, remote_version
from tests.scaling.servers import serving
from tests.scenes import write

LASTING = 1000  # failures


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0.001,) * len(retries.PAUSES))


@pytest.fixture(scope="module", autouse=True)
def s3_server():
    """Every client is pointed at it, so that none looks for a cloud or for a machine's credentials."""
    with serving() as server:
        settings = {"ENDPOINT_URL": server.url, "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
        settings |= {"DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true", "MAX_ATTEMPTS": "2"}
        variables = {f"AWS_{name}": value for name, value in settings.items()}
        variables |= dict.fromkeys(["CPL_AWS_EC2_API_ROOT_URL", "CPL_AZURE_VM_API_ROOT_URL"], server.url)
        variables["AZURE_STORAGE_CONNECTION_STRING"] = f"AccountName=test;AccountKey=dGVzdA==;BlobEndpoint={server.url}"
        with mock.patch.dict("os.environ", variables):
            yield server


@pytest.fixture(scope="module")
def s3(s3_server):
    return s3fs.S3FileSystem(use_listings_cache=False)


@pytest.fixture
def bucket(s3, inputs):
    name = uuid.uuid4().hex
    s3.mkdir(name)
    for file in ("bathymetry.tif", "dives.csv"):
        s3.put_file(str(inputs / file), f"{name}/{file}")
    return f"s3://{name}"


@pytest.fixture(scope="module")
def web(inputs):
    with serving(inputs) as server:
        yield server


def test_a_whole_workflow_in_a_bucket(bucket, inputs):
    raster, local = f"{bucket}/bathymetry.tif", geoprep.open_store(inputs / "s.zarr")
    geoprep.patches(raster, random=9, size=4, out=f"{bucket}/s.zarr")
    store = geoprep.patches(
        raster, f"{bucket}/dives.csv", label="habitat", size=8, out=f"{bucket}/s.zarr", overwrite=True
    )
    assert store.header.fingerprint == local.header.fingerprint and "patch_4" not in store.to_xarray()
    geoprep.split(store)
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
        mock.patch.object(as_path(bucket).fs, "put_file", side_effect=TimeoutError),
        pytest.raises(GeoprepError, match="cannot be reached"),
    ):
        cut(random=20)
    assert geoprep.info(f"{bucket}/s.zarr", check=True)["samples"] == 9


def test_credentials_in_a_url_are_used_but_never_kept(web, inputs):
    base, token = f"http://ann:hunter2@{web.host}", "?signature=hunter2"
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


def test_a_public_bucket_is_read_unsigned(bucket, s3, s3_server, inputs, monkeypatch):
    for name in ("s.zarr", "run"):
        s3.put(str(inputs / name), f"{bucket}/{name}", recursive=True)
    habitats = geoprep.open_store(inputs / "s.zarr").header.classes.names
    s3.pipe_file(f"{bucket}/map.csv", "\n".join(["source,target", *(f"{name},seabed" for name in habitats)]).encode())
    s3_server.plan(public=True)
    try:
        with pytest.raises(GeoprepError, match="set AWS_NO_SIGN_REQUEST"):
            geoprep.info(f"{bucket}/dives.csv")
        monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "YES")
        files = f"{bucket}/bathymetry.tif", f"{bucket}/dives.csv"
        options = {"label": "habitat", "classes": f"{bucket}/map.csv", "size": 8}
        store = geoprep.patches(*files, photos=inputs / "photos", out="s.zarr", **options)
        assert list(store.header.classes.names) == ["seabed"] and store["has_photo"].any()
        assert_array_equal(geoprep.open_store(f"{bucket}/s.zarr")["patch_8"], store["patch_8"])
        assert len(geoprep.open_store(f"{bucket}/s.zarr").to_xarray()["label"].values) == len(store)
        assert geoprep_models.load(f"{bucket}/run").spec == geoprep_models.load(inputs / "run").spec
    finally:
        s3_server.plan()


@pytest.mark.parametrize("fault", [429, 500, 502, 503, 504, "dropped", "cut short"])
def test_a_web_server_that_fails_every_request_once_changes_nothing(web, inputs, fault):
    local = geoprep.open_store(inputs / "s.zarr")
    with web.failing(fault):
        cut = geoprep.patches(
            f"{web.url}/bathymetry.tif", f"{web.url}/dives.csv", label="habitat", size=8, out="s.zarr"
        )
        assert cut.header.fingerprint == local.header.fingerprint
        assert geoprep.info(f"{web.url}/s.zarr", check=True)["samples"] == len(local)


@pytest.mark.parametrize("fault", [503, "cut short"])
def test_a_bucket_that_fails_once_changes_nothing(bucket, s3, s3_server, inputs, fault):
    s3.put(str(inputs / "run"), f"{bucket}/run", recursive=True)
    with s3_server.failing(fault, only=f"GET /{bucket[5:]}/"):
        cut = geoprep.patches(f"{bucket}/bathymetry.tif", f"{bucket}/dives.csv", label="habitat", size=8, out="s.zarr")
        assert cut.header.fingerprint == geoprep.open_store(inputs / "s.zarr").header.fingerprint
        assert geoprep_models.load(f"{bucket}/run").spec == geoprep_models.load(inputs / "run").spec


@pytest.mark.parametrize("fault", [503, "dropped"])
@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("s.zarr", ""),
        ("s.zarr", "label/"),
        ("s.zarr", "/c.0"),
        ("dives.csv", ""),
        ("bathymetry.tif", ""),
        ("bathymetry.tif", "bytes=0"),
        ("bathymetry.tif", "bytes=16384"),
    ],
)
def test_a_failing_server_is_never_taken_for_damage_or_absence(web, name, only, fault):
    with web.failing(fault, LASTING, only), pytest.raises(retries.Unreachable, match="try again later") as raised:
        geoprep.info(f"{web.url}/{name}", check=name == "s.zarr")
    assert not re.search("damaged|corrupt|rebuild|missing|incomplete", str(raised.value))


def test_a_nodata_value_that_fails_to_arrive_is_asked_for_again(web, inputs):
    with rasterio.open(write("r.tif", np.array([[1, 3], [-5, 5]], "float32"), nodata=-5.000000001), "r+") as file:
        file.update_tags(history="." * 30_000, more="." * 30_000)  # so that the header takes several requests
    rasterio.shutil.copy("r.tif", inputs / "long.tif", driver="COG")
    with web.failing("dropped", only="bytes=16384"):
        assert geoprep.info(f"{web.url}/long.tif") | {"path": "r.tif"} == geoprep.info("r.tif")


@pytest.mark.parametrize("name", ["run", "map.csv"])
def test_nor_is_a_failing_bucket(bucket, s3_server, name):
    with s3_server.failing(503, LASTING, name), pytest.raises(retries.Unreachable, match="try again later"):
        geoprep.info(f"{bucket}/{name}")


@pytest.mark.parametrize("name", ["no.tif", "no.csv", "no.zarr"])
def test_what_a_server_lacks_does_not_exist(web, bucket, name):
    for base in (web.url, bucket):
        with pytest.raises(GeoprepError, match=f"{name} does not exist"):
            geoprep.info(f"{base}/{name}")


def test_a_replaced_remote_file_has_another_version_and_is_read_anew(bucket, s3, web, inputs):
    urls, versions = [f"{bucket}/level.tif", f"{web.url}/level.tif"], set()
    for level in (1.5, 2.5):
        file = write("level.tif", np.full((8, 8), level, "float32"))
        s3.put_file(str(file), urls[0])
        shutil.copy(file, inputs)
        for url in urls:
            assert geoprep.info(url)["bands"][0]["mean"] == level
            assert remote_version(url) == remote_version(url)
            versions.add(tuple(remote_version(url)))
    assert len(versions) == 4 and remote_version(bucket) is None


@pytest.mark.parametrize(
    "url", ["az://box/x", "abfss://box/x", "file:///box/x", Path("az://box/x"), Path("s3://box/x")]
)
def test_other_urls_are_refused_and_make_no_folder(url, inputs):
    raster, store = inputs / "bathymetry.tif", inputs / "s.zarr"

    def named(suffix):
        return type(url)(f"{url}{suffix}")

    actions = [
        lambda: geoprep.patches(raster, random=9, size=4, out=named(".zarr")),
        lambda: geoprep.terrain(raster, out=named(".tif")),
        lambda: geoprep.export(store, out=named(".gpkg")),
        lambda: geoprep.report(store, out=named(".html")),
        lambda: geoprep_models.train("habitat", store, out=url),
        lambda: geoprep.align(named(".tif"), res=4),
        lambda: geoprep.info(named(".csv")),
        lambda: geoprep.split(named(".zarr")),
        lambda: geoprep_models.load(url),
    ]
    for action in actions:
        with pytest.raises(GeoprepError, match="URL"):
            action()
    assert not list(Path().iterdir())
