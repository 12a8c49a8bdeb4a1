"""The report, in a real browser."""

import os
import shutil

import pytest
from helpers import sltunet

import sltunet_fairseq
from sltunet_fairseq.files import read_lines
from sltunet_fairseq.metrics.protocols import PROTOCOLS
from sltunet_fairseq.report.analysis import RunResult, TaskResult
from sltunet_fairseq.report.page import render
from sltunet_fairseq.search.timing import GlossSpan


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
    yield page
    page.close()
    assert not problems


def test_two_runs(toy, data, trained, page, tmp_path):
    sltunet("report", trained, min(trained.glob("checkpoint.best_*")), "-o", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    scores = sltunet_fairseq.load(trained).score(toy / "dev.h5", data / "dev.text")
    assert page.locator("[data-score='sign2text chrf'] b").first.inner_text() == f"{scores['chrf']:.2f}"
    assert page.locator("figure svg").count() == 7  # the dev score and six losses
    assert page.locator(".sentences:visible .timeline").count() == 62

    page.select_option("#task", "sign2gloss")
    page.fill("#search", "dev-1 storm")
    wanted = [
        row for row, line in enumerate(read_lines(data / "dev.gloss")) if "STORM" in line and str(row).startswith("1")
    ]
    assert page.locator(".sentences:visible tbody tr:visible").count() == 2 * len(wanted) > 0
    page.fill("#search", "")
    for first in ("dev-0", "dev-30"):
        page.locator(".sentences:visible button").first.click()
        assert page.locator(".sentences:visible .id").first.inner_text() == first


def test_users_text_stays_text(page, tmp_path):
    evil = "</script>\"><img/src=x/onerror=document.title='ran'>{{7*7}}"
    tasks = {
        "sign2text": TaskResult(PROTOCOLS["csl-daily"], ["她今年五岁。"], ["他今年四岁。"]),
        "sign2gloss": TaskResult(PROTOCOLS["wer"], [evil], ["他 <b>"]),
    }
    run = RunResult(evil, [{"update": 1, "task": evil, "dev": {evil: 1}}], tasks, {0: [GlossSpan(evil, 0, 3)]})
    (tmp_path / "report.html").write_text(render(evil, [run], {"id": [evil], "signer": [evil]}), "utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    assert (
        page.title()
        == page.locator(".id").first.inner_text()
        == page.locator(".timeline span").first.text_content()
        == evil
    )
    assert page.locator("img").count() == 0
    assert page.locator(".sentences:visible ins").all_inner_texts() == ["她", "五"]


def test_single_signs_and_rows_without_references(page, tmp_path):
    references = ["BOOK", "BOOK", "BOOK", "GO", ""]
    candidates = [["BOOK"], ["PAPER", "A", "B", "C", "BOOK"], ["PAPER"], ["GO"], ["RAIN"]]
    best = [listed[0] for listed in candidates]
    runs = [
        RunResult(name, [], {"sign2gloss": TaskResult(PROTOCOLS["wer"], best, references, lists)})
        for name, lists in (("greedy", None), ("beam", candidates))
    ]
    runs[0].tasks["sign2text"] = TaskResult(PROTOCOLS["sacrebleu"], ["あしたは雪です"] * 5, ["あしたは雨です"] * 5)
    (tmp_path / "report.html").write_text(render("", runs, {"id": list("abcde"), "signer": list("ppqqr")}), "utf-8")
    page.goto((tmp_path / "report.html").as_uri())

    def cells(table):
        return [row.split() for row in table.locator("tr").all_inner_texts()[1:]]

    for key, values in (
        ("sign2gloss top1", ["50.00"] * 2),
        ("sign2gloss top5", ["75.00"]),
        ("sign2text bleu1", ["85.71"]),
    ):
        assert page.locator(f"[data-score='{key}'] b").all_inner_texts() == values
    assert cells(page.locator(".signs").last) == [["BOOK", "3", "33.3", "66.7", "PAPER"], ["GO", "1", "100.0", "100.0"]]
    assert cells(page.locator(".confusions").last) == [["BOOK", "PAPER", "2"]]
    assert "RAIN" not in page.content() and "4 sentences, leaving out 1" in page.content()
