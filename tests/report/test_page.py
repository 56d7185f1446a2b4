"""The page, as a browser sees it."""

import math
import shutil

import pytest

from gpubench.report import files
from tests.analysis import synthetic
from tests.report import examples

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def diverged(folder):
    history = {"loss": [1.0, 3e38, math.inf, math.nan], "accuracy": [math.nan] * 4}
    return synthetic.record(synthetic.trials(synthetic.case("bp"), history=history), folder=folder)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    driver = pytest.importorskip("playwright.sync_api", reason="needs the dev extra")
    with driver.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens an example's report, which must raise no complaint and fetch nothing."""
    page = browser.new_page(offline=True)
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(example):
        record = example(tmp_path / "run")
        files.write(record, examples.images(record))
        alone = (record.folder / "report.html").rename(tmp_path / "alone.html")
        page.goto(alone.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert complaints == []
        assert requests == [alone.as_uri()]
        return page

    yield open_report
    page.close()


@pytest.mark.parametrize(
    "example", [examples.whole_study, examples.large_sweep, examples.awkward_names, diverged]
)
def test_every_image_loads_and_nothing_is_wider_than_a_phone(show, example):
    page = show(example)
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 24
    assert min(widths) > 0
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_whole_study_opens_with_the_answer_and_has_every_section(show):
    page = show(examples.whole_study)
    assert page.locator("h2").all_inner_texts() == [
        "The answer",
        "The paper's Table 1 beside ours",
        "The paper's claims",
        "Accuracy against time",
        "All cases",
        "Speed-ups",
        "Time to accuracy",
        "Loss and accuracy by epoch",
        "Learning and scaling curves",
        "Mistakes",
        "Memory and other costs",
        "Failures and warnings",
        "Environment",
    ]
    page.get_by_role("link", name="Time to accuracy").click()
    rows = page.locator(":target tbody tr").all_inner_texts()
    assert [row.split("\t")[2] for row in rows] == ["not reached", "12.0 s"]


def test_names_stay_text(show):
    page = show(examples.awkward_names)
    assert page.locator("#x").count() == 0
    assert page.locator("h1").text_content() == examples.AWKWARD
    assert page.locator("pre").text_content() == examples.AWKWARD
