"""The report and the manual as a reader sees them."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import geoprep
import geoprep_models

ROOT = Path(__file__).parents[2]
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


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", folder], cwd=ROOT, check=True)
    return folder


def test_the_manual_builds_strictly_with_every_command_and_function(manual):
    commands, python = ((manual / name).read_text("utf-8") for name in ("commands.html", "python.html"))
    assert "--min-valid" in commands and "geoprep patches" in commands
    assert [name for name in (*geoprep.__all__, *geoprep_models.__all__) if f'.{name}"' not in python] == []


def test_the_manual_leads_from_its_first_page_to_a_tutorial(browser, manual):
    page, trouble = opened(browser, manual / "index.html", 1280)
    page.locator("article").get_by_role("link", name="Seafloor survey to map").click()
    assert not trouble and "habitat map" in page.locator("h1").inner_text()
