"""The page in Chromium. All tests share one browser and one page file."""

import re
import shutil

import pytest

from evaluation.board import leaderboard, render
from tests.boards import reference, source, write_result

api = pytest.importorskip("playwright.sync_api")
expect = api.expect

MARKUP = "</script><!--<img src=x onerror=alert(1)>"
PHONE = {"width": 360, "height": 700}
REWRITES = {
    "ar": ("هذا كلب جميل", "هذا شخص جميل"),
    "zh": ("这个他妈的大学生活动真无聊", "这个大学生动真无聊"),
}


def text(lang, index):
    return f"{REWRITES[lang][0]} {index}" if lang in REWRITES else source(lang, index)


def rewrite(lang, index):
    return f"{REWRITES[lang][1]} {index}" if lang in REWRITES else text(lang, index).replace("rude", "mild")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """A page with all the references, and one as it is made by default."""
    root = tmp_path_factory.mktemp("page")
    same = {"n": 150, "source": text, "languages": ["ar", "en", "he", "ru", "zh"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLKIT_CACHE", str(root / "cache"))
        write_result(
            root / "good", 0.8, output=rewrite, settings={"decoding": {"beams": 4, "top_k": 7}}, **same
        )
        write_result(root / "poor", 0.4, noise=1, output=lambda *_: MARKUP, **same)
        write_result(root / "few", 1.0, limit=2, output=reference, **same)
        write_result(root / "english", 0.95, output=text, marks=["partial"], **same | {"languages": ["en"]})
        boards = leaderboard(root, published=True)
        (root / "whole.html").write_text(render(boards, "html", True, title=MARKUP), encoding="utf-8")
        (root / "public.html").write_text(render(boards, "html"), encoding="utf-8")
    return root


@pytest.fixture(scope="module")
def shared_tab():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("needs Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path).new_page(offline=True)


@pytest.fixture
def visit(shared_tab, pages):
    """Open a page, and check afterwards that it raised no error and asked for nothing else."""

    def open_page(choices="", name="whole", size=None):
        shared_tab.set_viewport_size(size or {"width": 1280, "height": 800})
        # A query makes it a new page, even where only the choices differ.
        shared_tab.goto(f"{(pages / f'{name}.html').as_uri()}?{id(requests)}{len(choices)}#{choices}")
        return shared_tab

    errors, requests = [], []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "request": lambda request: requests.append(request.url),
    }
    for event, listener in listeners.items():
        shared_tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        shared_tab.remove_listener(event, listener)
    assert not errors and all(url.startswith(pages.as_uri()) for url in requests)


def column(tab, selector, table=0):
    return tab.locator("table").nth(table).locator(f"tbody {selector}")


def test_ranks_and_p_values_follow_the_sorted_column(visit):
    tab = visit()
    expect(column(tab, ".name button")).to_have_text(["good", "poor", "english", "few"])
    expect(column(tab, ".rank")).to_have_text(["1", "2", "–", "–"])
    tab.get_by_role("button", name="en English").press("Enter")
    expect(column(tab, ".name button")).to_have_text(["english", "good", "poor", "few"])
    expect(column(tab, ".rank")).to_have_text(["1", "2", "3", "–"])
    expect(column(tab, ".p")).to_have_text(["–", "<0.001", "<0.001", "–"])
    tab.keyboard.press("Enter")
    expect(column(tab, ".rank")).to_have_text(["3", "2", "1", "–"])
    tab.get_by_role("button", name="SIM", exact=True).click()
    tab.get_by_label("Test against").select_option("good")
    expect(column(tab, "tr").filter(has_text="poor").locator(".p")).to_have_text(re.compile(r"^0\.\d{3}$"))
    assert tab.title() == tab.inner_text("h1") == MARKUP and tab.locator(".point").count() == 2


def test_published_ranks_follow_the_sorted_language_and_the_averages_are_explained(visit):
    tab = visit("board=published-pan25&sort=tt")
    assert column(tab, ".rank", table=1).all_inner_texts()[:3] == ["–", "1", "2"]
    assert re.search("AvgNP is the plain mean over the languages without .* Tatar", tab.inner_text("main"))


def test_the_address_keeps_every_choice(visit):
    tab = visit()
    tab.get_by_role("button", name="STA", exact=True).click()
    tab.get_by_role("button", name="ru Russian").click()
    tab.get_by_label("Filter systems").fill("OO")
    tab.get_by_label("Entry").select_option("poor")
    tab.get_by_text("Show sentences").click()
    browser = tab.locator(".browser")
    choices = {"Language": "he", "System": "poor", "Beside": "good", "Order": "best"}
    for label, value in choices.items():
        browser.get_by_label(label).select_option(value)
    tab.get_by_label("Find text").fill("number 14")
    expect(tab.locator("article")).to_have_count(11)
    before = tab.inner_text("main")
    tab.reload()
    expect(tab.locator("article")).to_have_count(11)
    assert tab.inner_text("main") == before
    assert {label: browser.get_by_label(label).input_value() for label in choices} == choices
    assert tab.locator(".text[lang=he]").first.get_attribute("dir") == "rtl"
    tab.get_by_role("link", name="LLM as a judge").click()
    tab.reload()
    expect(tab.locator("h2")).to_contain_text("LLM as a judge")


def test_back_shows_the_entry_that_the_control_names(visit):
    tab = visit()
    for name in ("good", "poor"):
        column(tab, ".name").get_by_role("button", name=name).click()
    tab.go_back()
    expect(tab.get_by_label("Entry")).to_have_value("good")
    expect(tab.locator(".provenance dd dd dt")).to_have_text(["beams", "top_k"])


def test_sentences_are_hidden_until_asked_for(visit):
    tab = visit()
    assert "rude" not in tab.inner_text("body")
    tab.get_by_text("Show sentences").click()
    good = tab.locator(".output").first
    assert (good.locator("del").inner_text(), good.locator("ins").inner_text()) == ("rude", "mild")
    scores = [float(text.split()[1]) for text in tab.locator(".output:first-child small").all_inner_texts()]
    assert len(scores) == 20 and scores == sorted(scores)
    tab.get_by_label("Highlight edits").uncheck()
    expect(tab.locator(".output .text").nth(1)).to_have_text(MARKUP)
    assert not tab.locator("img").count()


def test_find_text_trims_highlights_and_searches_references(visit):
    tab = visit("sentences=open")
    tab.get_by_label("Find text").fill("  WORDING of 17 ")
    expect(tab.locator("article")).to_have_count(1)
    assert "".join(tab.locator("mark").all_text_contents()) == "wording of 17"
    tab.get_by_label("Find text").fill("(.*")
    expect(tab.locator(".browser .empty")).to_have_text("No row matches these choices.")


def test_all_rows_take_one_press_and_the_focus_moves_to_the_first_new_one(visit):
    tab = visit("sentences=open")
    tab.get_by_text("Show all 150").press("Enter")
    expect(tab.locator("article")).to_have_count(150)
    expect(tab.locator("article").nth(20)).to_be_focused()


def test_arabic_words_stay_apart_and_chinese_is_compared_by_character(visit):
    tab = visit("sentences=open&lang=ar")
    assert "كلب\u200cشخص" in tab.locator(".output .text").first.text_content()
    tab.locator(".browser").get_by_label("Language").select_option("zh")
    output = tab.locator(".output .text[lang=zh]").first
    expect(output.locator("del")).to_have_text(["他妈的", "活"])
    assert not output.locator("ins").count()


def test_a_share_of_errors_opens_its_rows(visit):
    tab = visit()
    tab.locator(".errors tr", has_text="english").get_by_role("button", name="100.0%").click()
    expect(tab.locator(".browser [role=status]")).to_contain_text("of 150 rows")
    expect(tab.locator(".output").first).to_contain_text("englishcopied")


def test_empty_views_say_why(visit):
    tab = visit("filter=nobody&sentences=open&system=english&lang=ru&metric=unknown")
    expect(tab.locator(".empty")).to_have_text(
        [*["No system's name matches the filter."] * 2, "english has no rows in Russian."]
    )


def test_a_public_page_on_a_dark_phone(visit):
    tab = visit("sentences=open&system=few", name="public", size=PHONE)
    tab.emulate_media(color_scheme="dark")
    tab.get_by_text("Withheld").first.wait_for()
    assert "polite" not in tab.inner_text("body")
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 19, 25)"
    tab.locator(".scroll").first.evaluate("area => area.scrollLeft = area.scrollWidth")
    rank, name = (column(tab, part).first.bounding_box() for part in (".rank", ".name"))
    chinese = tab.locator("thead").first.get_by_text("Chinese").bounding_box()
    assert 0 <= rank["x"] < name["x"] < name["x"] + name["width"] < chinese["x"] < PHONE["width"]
