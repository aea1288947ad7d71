"""One study with awkward labels, run once through the workflow."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import unquote, urlparse

import numpy as np
import pandas as pd
import pytest

from danioflow.core.plates import STANDARD_PLATES

LABELS = ["<b>x</b>", "=1+1", "$\\x$", "+/-"]
RECORDING = "=a_ & $b$ #1"
CONFIG = """
title: <b>x</b>
recordings: recordings.csv
animals: animals.csv
events: events.csv
dose:
  a_ b: {second_factor: drug, endpoints: [activity_dark], unit: <i>}
"""


def run_cli(directory, *arguments):
    command = [str(Path(sys.executable).with_name("danioflow")), "run", *arguments]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stderr


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory, wells = tmp_path_factory.mktemp("study"), STANDARD_PLATES["plate96"].wells
    dose = np.resize([0, 1, 3, 10, 30], 96)
    animals = pd.DataFrame({"animal": wells, "dose": dose, "drug": np.repeat(LABELS, 24)})
    animals.loc[0, "exclude"] = "<script>alert(1)</script>"
    levels = np.where(np.arange(40) < 20, 2, 2 + 8 / (1 + (dose[:, None] / 3) ** 2))
    levels = np.random.default_rng(0).gamma(9, levels / 9) * (np.arange(96) != 9)[:, None]
    activity = pd.DataFrame(levels, pd.Index(wells, name="animal")).reset_index()
    tables = {
        "recordings": pd.DataFrame([{"recording": RECORDING, "path": "p.csv", "arena": "plate96"}]),
        "animals": animals,
        "events": pd.DataFrame({"time_s": [20], "stimulus": "light_off"}),
        "p": activity.melt("animal", None, "start_s", "activity"),
    }
    for name, table in tables.items():
        table.to_csv(directory / f"{name}.csv", index=False)
    (directory / "config").mkdir()
    (directory / "config/config.yaml").write_text(CONFIG)
    run_cli(directory, "--cores", "1")
    return directory / "results"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("width", [1400, 360])
def test_the_pages_work_offline_at_any_width(results, browser, width):
    page, errors = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
    page.on(
        "request",
        lambda requests: requests.url.startswith(("file:", "data:")) or errors.append(requests),
    )
    for event in ("console", "pageerror", "requestfailed", "dialog"):
        page.on(event, lambda description: errors.append(description))

    def check_page():
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        decode = "[...document.images].map(i => (i.loading = 'eager', i.decode()))"
        assert len(page.evaluate(f"Promise.all({decode})")) > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("script, i, h1 b, li b, td b").count() == 0
        for link in map(urlparse, page.evaluate("[...document.links].map(a => a.href)")):
            assert Path(unquote(link.path)).is_file()
            assert not link.fragment or page.locator(f"#{link.fragment}").count() == 1
        return page.inner_text("body")

    page.goto((results / "report.html").as_uri())
    text = check_page()
    assert page.locator("h2").first.inner_text() == "Findings"
    assert all(f"Activity in the dark ({label}) falls with the dose" in text for label in LABELS)
    assert "96 wells or tracks were recorded, and 95 were analysed" in text
    assert "1 <script>alert(1)</script>" in text

    page.get_by_role("link", name=RECORDING).click()
    text = check_page()
    assert "median activity): A10." in text
    assert "changes on time at 1 of the 1" in text
    assert errors == []


def test_a_flag_leaves_no_animal_out(results):
    animals = pd.read_csv(results / "qc/animals.csv").set_index("animal")
    assert animals.loc["A10", ["flags", "analysed"]].tolist() == ["still", True]
    assert animals.index[~animals["analysed"]].tolist() == ["A1"]


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_labels_stay_text_in_figures_and_spreadsheets(results):
    drawn = (results / "dose/a_ b/curves.svg").read_text()
    assert all(f">{label} (n = " in drawn for label in ["&lt;b&gt;x&lt;/b&gt;", *LABELS[1:]])
    written = pd.read_csv(results / "dose/a_ b/potency.csv")["within"]
    assert set(written) == {"<b>x</b>", "'=1+1", "$\\x$", "+/-"}
    sheets = pd.read_excel(results / "tables.xlsx", None, engine="calamine")
    assert set(sheets["1 potency a_ b"]["within"]) == set(LABELS)
    with zipfile.ZipFile(results / "tables.xlsx") as book:
        assert not any(b"<f>" in book.read(name) for name in book.namelist())


def test_snakemakes_own_report_has_captions_and_categories(results):
    printed = run_cli(results.parent, "--report", "snakemake.html")
    text = (results.parent / "snakemake.html").read_text()
    assert all(
        words in text for words in ("Each endpoint against the dose", '"Dose"', '"Findings"')
    )
    assert "System Message" not in text + printed
