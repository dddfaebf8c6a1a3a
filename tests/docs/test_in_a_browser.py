"""The report and the manual as a reader sees them."""

import base64
import inspect
import re
import shutil

import cv2
import jupytext
import numpy as np
import pandas as pd
import pytest
from nbformat.v4 import new_output
from playwright.sync_api import expect, sync_playwright

import geoprep
import geoprep_models
from docs.builder.pages import gathered
from docs.builder.site import build

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chrome"))), None)
    if program is None:
        pytest.skip("no Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def opened(browser, path, width):
    """The page, and everything that went wrong or left the disk while it loaded."""
    page, trouble = browser.new_context(offline=True, viewport={"width": width, "height": 800}).new_page(), []
    page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
    page.on("requestfailed", lambda request: trouble.append(request.url))
    page.goto(path.resolve().as_uri())
    trouble += page.evaluate("[...document.images].filter(image => !image.naturalWidth).map(image => image.alt)")
    trouble += ["wider than the window"] * (page.evaluate("document.documentElement.scrollWidth") > width)
    return page, trouble


def test_a_report_shows_its_scores_and_pictures_and_users_text_as_text(browser, reef_folder):
    table, raster = pd.read_csv(reef_folder / "dives.csv").replace({"Sand": MARKUP}), reef_folder / "bathymetry.tif"
    store = geoprep.patches(raster, table, label="habitat", size=8, out="s.zarr")
    run = geoprep_models.train("simclr", store, set={"steps": 2, "network.width": 4}, out="run")
    path = geoprep.report(store, run, geoprep_models.predict(run, raster, report=False, out="map.tif"), out="r.html")
    for width in (1280, 390):
        page, trouble = opened(browser, path, width)
        assert not trouble and page.locator("figure img").count() >= 10
        assert page.get_by_role("rowheader", name=MARKUP).first.is_visible()
        row = page.locator("tr", has=page.get_by_role("rowheader", name="simclr", exact=True))
        assert f"{run.metrics['test']['accuracy']:.3f}" in row.first.inner_text()

    page, _ = opened(browser, path, 1280)
    view, seen = page.locator(".viewer > div[id]"), set()
    view.hover()
    for act in (
        lambda: None,
        lambda: page.mouse.wheel(0, -400),
        page.locator(".viewer [name=layer]").nth(1).check,
        page.get_by_label("Points").uncheck,
    ):
        act()
        for _ in range(50):  # until the map is drawn anew
            page.wait_for_timeout(200)
            if (picture := view.screenshot()) not in seen:
                break
        seen.add(picture)
    assert len(seen) == 4 and page.locator(".viewer .key").nth(1).is_visible()


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """One tutorial stands as if it had been run."""
    executed = tmp_path_factory.mktemp("executed")
    notebook = jupytext.reads("# %% [markdown]\n# # Land\n\n# %%\nshow()\n", "py:percent")
    picture = base64.b64encode(cv2.imencode(".png", np.zeros((7, 9), np.uint8))[1]).decode()
    notebook.cells[1].outputs = [
        new_output("stream", name="stdout", text="42 tiles"),
        new_output("stream", name="stderr", text="Cutting"),
        new_output("display_data", {"image/png": picture}),
    ]
    jupytext.write(notebook, executed / "2_land_cover.ipynb")
    return gathered(executed)


@pytest.fixture(scope="module")
def manual(pages, tmp_path_factory):
    return build(pages, tmp_path_factory.mktemp("manual")).parent


def test_the_manual_has_every_command_and_function(manual):
    commands, python = ((manual / name).read_text("utf-8") for name in ("commands.html", "python.html"))
    assert "--min-valid" in commands and "geoprep patches" in commands
    assert [name for name in (*geoprep.__all__, *geoprep_models.__all__) if f'.{name}"' not in python] == []


def test_the_python_reference_shows_each_option_with_a_readable_type(pages):
    text = pages["python.md"].decode()
    patches = text.partition("{#geoprep.patches}")[2].partition("\n### ")[0]
    assert re.findall(r"^- `(\w+)`: \S", patches, re.M) == list(inspect.signature(geoprep.patches).parameters)
    assert "    size: int | Sequence[int] = (16, 32),\n" in patches and ") -> Store | Size\n" in patches
    assert "- `dropped() -> DataFrame` The rows" in text
    assert not re.findall(r"Input\[|ForwardRef|annotationlib|typing\.|pathlib\.| at 0x", text)


@pytest.mark.parametrize(
    ("name", "added", "cause"),
    [
        ("data.md", b"[a](gone.md)", "not built"),
        ("data.md", b"[a](land.md#gone)", "not built"),
        ("new.md", b"", "new.md"),
    ],
)
def test_a_broken_link_or_an_unlisted_page_stops_the_manual(pages, name, added, cause, tmp_path):
    with pytest.raises(SystemExit, match=cause):
        build(pages | {name: pages.get(name, b"") + b"\n" + added}, tmp_path)


def test_the_manual_leads_from_its_first_page_to_a_tutorial_with_its_outputs(browser, manual):
    page, trouble = opened(browser, manual / "index.html", 1280)
    page.locator("article").get_by_role("link", name="DEM to land cover").click()
    expect(page.locator("article img")).to_have_js_property("naturalWidth", 9)
    text = page.locator("article").inner_text()
    assert not trouble and "42 tiles" in text and "Cutting" not in text


def test_the_manual_is_searched_from_the_disk(browser, manual):
    page, trouble = opened(browser, manual / "index.html", 1280)
    page.locator(".md-search__button").click()
    page.get_by_placeholder("Search").fill("open_store")
    page.locator("a[href*='python.html'][href*='#geoprep.open_store']").first.click()
    expect(page).to_have_url(re.compile("python.html"))
    assert not trouble
