import shutil
from pathlib import Path

import pytest

from evaluation.board import leaderboard, render
from tests.boards import reference, write_result

MARKUP = "</script><!--<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("needs Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Open a page, and check afterwards that it raised no error and asked for nothing else."""
    write_result(Path("submissions/good"), 0.9, n=30, settings={"beams": 4})
    write_result(Path("submissions/poor"), 0.4, n=30, seed=1, output=lambda *_: MARKUP)
    write_result(Path("submissions/few"), 1.0, n=30, limit=2, output=reference)
    errors, requests = [], []

    def open_page(references=True, published=False, **options):
        path = Path("board.html").absolute()
        boards = leaderboard(published=published)
        next(entry for entry in boards[0].entries if entry.name == "poor").name = MARKUP
        path.write_text(render(boards, "html", references), encoding="utf-8")
        tab = browser.new_page(offline=True, **options)
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(path.as_uri())
        return tab

    yield open_page
    assert not errors and len(requests) == 1
    for context in browser.contexts:
        context.close()


def test_sorting_by_keyboard_metrics_plot_and_provenance(visit):
    tab = visit()
    table = tab.locator("table").first
    names = table.locator("tbody .name button")
    assert names.all_inner_texts() == ["good", MARKUP, "few"]
    table.get_by_role("button", name="ru", exact=True).focus()
    tab.keyboard.press("Enter")
    tab.keyboard.press("Enter")
    assert names.all_inner_texts() == [MARKUP, "good", "few"]
    assert table.locator("tbody .rank").all_inner_texts() == ["2", "1", "–"]
    tab.get_by_role("button", name="STA", exact=True).click()
    assert float(table.locator("td.average").first.inner_text()) == pytest.approx(0.4, abs=0.03)
    assert tab.locator(".point").count() == 2
    names.nth(1).click()
    assert "beams: 4" in tab.inner_text(".provenance")
    tab.get_by_label("Filter systems").fill("GOO")
    assert names.all_inner_texts() == ["good"]


def test_sentences_are_hidden_until_asked_for(visit):
    tab = visit()
    assert "rude" not in tab.inner_text("body")
    tab.get_by_text("Show sentences").click()
    row = tab.locator("article").first
    good = row.locator(".output").first
    assert (good.locator("del").inner_text(), good.locator("ins").inner_text()) == ("rude", "mild")
    assert "polite" in row.inner_text()
    scores = [float(text.split()[1]) for text in tab.locator(".output:first-child small").all_inner_texts()]
    assert len(scores) == 20 and scores == sorted(scores)
    tab.get_by_label("Highlight edits").uncheck()
    assert row.locator(".output .text").last.inner_text() == MARKUP and not tab.locator("img").count()
    tab.locator(".browser").get_by_label("Language").select_option(label="Hebrew")
    assert tab.locator(".text[lang=he]").first.get_attribute("dir") == "rtl"
    tab.get_by_text("Hide sentences").click()
    assert not tab.locator("article").count()


def test_a_public_page_on_a_dark_phone(visit):
    tab = visit(references=False, published=True, color_scheme="dark", viewport={"width": 360, "height": 700})
    tab.get_by_text("Show sentences").click()
    tab.locator(".browser").get_by_label("System").select_option(label="few")
    tab.get_by_text("Withheld").first.wait_for()
    assert "polite" not in tab.inner_text("body")
    assert tab.locator("section").count() == 5
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 19, 25)"
