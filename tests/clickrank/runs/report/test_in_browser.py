import shutil

import pytest

from clickrank.runs.report import write_report
from tests.clickrank.runs.report import sample_run
from tests.clickrank.runs.report.browser import chromium_page

COMPLAINTS = (
    "Log.entryAdded",
    "Runtime.consoleAPICalled",
    "Runtime.exceptionThrown",
    "Page.javascriptDialogOpening",
)
PLOT_SIZES = """Object.fromEntries([...document.querySelectorAll("figure")].map(figure => {
    const line = figure.querySelector(".series path").getBoundingClientRect();
    return [figure.querySelector("figcaption").innerText, Math.min(line.width, line.height)];
}))"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    binary = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not binary:
        pytest.skip("Chromium is not on PATH")
    with chromium_page(binary, tmp_path_factory.mktemp("profile")) as page:
        yield page


@pytest.mark.parametrize("width", [1280, 360])
def test_plots_are_drawn_and_markup_stays_text(page, tmp_path, width):
    report = tmp_path / "report.html"
    write_report(sample_run.summary(), sample_run.releases(), str(report))
    page.open(report, width)

    assert page.evaluate("document.querySelectorAll('.fold[open]').length") == 0
    page.evaluate("[...document.querySelectorAll('.fold')].map(fold => fold.open = true)")
    sizes = page.evaluate(PLOT_SIZES)
    assert all(sizes[title] > 80 for title in ("ROC", "Precision and recall", "Calibration", "Loss", "AUC"))
    assert page.evaluate("document.querySelector('#importance td').innerText") == sample_run.TAG
    assert page.evaluate("document.querySelectorAll('img, script').length") == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.heard(*COMPLAINTS) == []
    fetched = {event["request"]["url"] for event in page.heard("Network.requestWillBeSent")}
    assert fetched - {"data:,"} == {report.as_uri()}


def test_a_console_error_would_be_heard(page, tmp_path):
    broken = tmp_path / "broken.html"
    broken.write_text('<svg><path d="M nan 1"/></svg>')
    page.open(broken, 360)
    assert page.evaluate("document.readyState") == "complete"
    assert page.heard(*COMPLAINTS)
