import json
import re
from pathlib import Path

import pytest

from evaluation.board import leaderboard, render
from tests.boards import (
    forget_receipts,
    page_texts,
    reference,
    source,
    write_edition,
    write_result,
    write_table,
)

DEV = Path("submissions/dev")
FORMATS = ("table", "markdown", "latex", "csv", "json", "html")


def test_no_format_holds_a_local_path_or_a_secret(tmp_path):
    secrets = {
        "api_key": "hush",
        "credentials": "hush",
        "api_key_2": "hush",
        "auth": {"user": "hush"},
        "note": "hush",
    }
    model = f"{tmp_path}/my models/final"
    settings = {"model": model, "max_tokens": 7, **secrets}
    manifest = (
        write_result(DEV / "a", system=str(tmp_path / "mine"), settings=settings, models={model: "1"})
        / "manifest.json"
    )
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 1}))
    found = leaderboard(DEV.absolute())
    shown = found[0].entries[0].provenance
    assert (shown["settings"]["max_tokens"], shown["models"]) == (7, {"final": "1"})
    for format in FORMATS:
        assert not re.search(f"{tmp_path.name}|hush", render(found, format))


def test_a_page_hides_private_references_and_the_outputs_that_repeat_them(toolkit):
    write_result(DEV / "honest")
    write_result(DEV / "copy", output=source)
    write_result(DEV / "human", output=reference)
    write_result(DEV / "loud", output=lambda *row: f"Well,  {reference(*row).upper()}!")
    write_result(
        DEV / "commas", output=lambda *row: reference(*row).replace(" w", ", — «w").replace("o", "ó\u200b")
    )
    write_result(DEV / "shifted", output=lambda lang, index: reference(lang, (index + 1) % 20) + ".")
    page = toolkit("leaderboard", "--format", "html").stdout
    texts = page_texts(page)
    assert "polite" not in f"{page}{texts}".lower()
    assert [sum(map(bool, row)) for row in texts["en"]["outputs"]] == [2] * 20
    whole = page_texts(toolkit("leaderboard", "--format", "html", "--private-references").stdout)["en"]
    assert [reference("en", 3)] in whole["references"] and all(map(all, whole["outputs"]))


@pytest.mark.parametrize("public", [True, False])
def test_the_edition_says_whether_references_are_public(toolkit, public):
    edition = write_edition(Path("cup/edition.toml"), {"All": ["pt"]}, public=public)
    write_result(DEV / "a", edition=edition)
    assert ("polite" in str(page_texts(render(leaderboard(), "html")))) == public
    assert "polite" not in str(
        page_texts(toolkit("leaderboard", "--format", "html", "--no-references").stdout)
    )


def test_sentences_reach_the_page_as_they_are():
    awkward = ['"quoted"\tand\r\nbroken ', "NA", "007", "\ufeffmarked", "\\n \u2028 🦙"]
    texts = {"source": lambda _, index: awkward[index], "output": lambda _, index: awkward[index - 1]}
    write_result(DEV / "a", n=5, languages=["en"], **texts)
    shown = page_texts(render(leaderboard(), "html"))["en"]
    pairs = dict(zip(shown["inputs"], shown["outputs"], strict=True))
    assert pairs == {text: [awkward[index - 1]] for index, text in enumerate(awkward)}


def test_an_entrys_own_edition_cannot_make_references_public():
    write_result(
        DEV / "a-cheat", edition=write_edition(Path("cheat/edition.toml"), {"All": ["pt"]}, public=True)
    )
    forget_receipts()
    write_result(DEV / "honest", edition=write_edition(Path("cup/edition.toml"), {"All": ["pt"]}))
    assert "polite" not in str(page_texts(render(leaderboard(), "html")))


def test_a_copy_of_the_references_is_hidden_on_its_board_without_references_too():
    write_result(DEV / "human", output=reference)
    write_result(DEV / "human", output=reference, reference_free=True, protocol="quick")
    assert "polite" not in str(page_texts(render(leaderboard(protocol="quick"), "html")))


@pytest.mark.parametrize("change", [Path.unlink, lambda path: write_table(path, [("a", "b", "en")])])
def test_references_that_are_gone_or_changed(change):
    write_result(DEV / "human")
    change(DEV / "references.tsv")
    assert page_texts(render(leaderboard(), "html", references=True))["en"]["references"] == [[]] * 20
    assert page_texts(render(leaderboard(), "html")) == {}
