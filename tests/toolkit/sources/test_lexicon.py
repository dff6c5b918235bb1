import unicodedata
from pathlib import Path

import pytest

from toolkit import LANGUAGES, ToolkitError
from toolkit.sources.lexicon import Lexicon, load_lexicon


@pytest.mark.parametrize(
    ("terms", "text", "found"),
    [
        (["ass"], "a classy ASS, assuredly", ["ASS"]),
        (["son", "son of a gun", "gun"], "you son  of\na gun!", ["son  of\na gun"]),
        (["bad", "bad word"], "bad words", ["bad"]),
        (["a b", "b c"], "a b c", ["a b"]),
        (["scheiße"], "İİ ß SCHEISSE ß", ["SCHEISSE"]),
        (["s"], "ß", []),
        (["l'âne"], "ｌ’âne", ["ｌ’âne"]),
        (["cafe"], unicodedata.normalize("NFD", "café"), []),
        (["злой"], unicodedata.normalize("NFD", "злой"), [unicodedata.normalize("NFD", "злой")]),
        (["笨", "笨蛋"], "你是笨蛋吗", ["笨蛋"]),
        (["sb"], "你个sb啊 usb", ["sb"]),
        (["バカ"], "このバカ野郎、ﾊﾞｶ", ["バカ", "ﾊﾞｶ"]),
        (["ハカ", "ばか"], "バカ ハガ はか", []),
        (["गध"], "गधा", []),
        (["गधा"], "वह गधा है, गधापन", ["गधा"]),
        (["غبي"], "يا غَبِيٌّ هنا", ["غَبِيٌّ"]),
        (["🖕"], "you🖕🏽ok", ["🖕🏽"]),
        (["", " "], "nothing here", []),
    ],
)
def test_whole_terms_are_found_longest_first(terms, text, found):
    assert [text[start:end] for start, end in Lexicon({"xx": terms}).find(text, "xx")] == found


def test_a_term_counts_in_its_own_language_only():
    lexicon = Lexicon({"en": ["die"], "de": ["depp"]})
    assert lexicon.find("die Katze", "de") == lexicon.find("die Katze", "fr") == []
    assert lexicon.find("die Katze", "en") == [(0, 3)]


def test_a_file_is_read_as_written():
    Path("words.tsv").write_bytes('\ufefflang\tterm\r\nen\t"NA\r\n\r\nen\ttwo words\r\nru\tдурак'.encode())
    assert load_lexicon("words.tsv") == {"en": ['"NA', "two words"], "ru": ["дурак"]}


@pytest.mark.parametrize(("content", "message"), [("en\tx", "header"), ("lang\tterm\nen x", "row 2")])
def test_a_bad_file_is_explained(content, message):
    Path("words.tsv").write_text(content)
    with pytest.raises(ToolkitError, match=message):
        load_lexicon("words.tsv")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Word;Language;severity\r\nburro;Portuguese;2\r\n que saco ;PT;1\r\n".encode("utf-8-sig")),
        ("a.txt", "lang\tterm\npt\tburro\npt\tque saco\n".encode("utf-16")),
        ("a.jsonl", b'{"lang": "pt", "terms": ["burro", "que saco"]}'),
        ("a.txt", b"# insults, mild\nburro\n\nque saco\n"),
        ("a.txt", b"term\nburro\nque saco\n"),
        ("a.csv", b"burro\nque saco\n"),
    ],
)
def test_a_lexicon_is_read_as_people_save_it(name, content):
    Path(name).write_bytes(content)
    assert Lexicon(load_lexicon(name)).terms_in("pt-BR") == ["burro", "que saco"]


def test_a_term_is_found_in_a_script_without_spaces():
    assert Lexicon({"th": ["โง่"]}).find("คนโง่มาก", "th") == [(2, 5)]


def test_the_tasks_lexicon_has_every_language(toy_mirror):
    assert set(load_lexicon()) == set(LANGUAGES)
