import pytest

from toolkit.editing.protection import keeps_protected
from toolkit.editing.sentence import Edit, Sentence
from toolkit.editing.words import fold


@pytest.mark.parametrize(
    ("lang", "text", "edit", "mended"),
    [
        ("en", "Well, X, it works.", (1, 2, ""), "Well, it works."),
        ("en", "Xx, it works.", (0, 1, ""), "It works."),
        ("en", "It works. Xx! So use it.", (2, 3, ""), "It works. So use it."),
        ("en", 'The "X" tool (X) works', (1, 2, ""), "The tool (X) works"),
        ("en", "THIS XX WORKS", (1, 2, "tool"), "THIS TOOL WORKS"),
        ("en", "an X came", (1, 2, "person"), "a person came"),
        ("en", 'He said "X, I forgot"', (2, 3, ""), 'He said "I forgot"'),
        ("en", "these X people", (1, 2, "people"), "these people"),
        ("de", "Die X-Partei tagt", (1, 2, ""), "Die Partei tagt"),
        ("es", "¡X! Ven aquí.", (0, 1, ""), "Ven aquí."),
        ("fr", "Un tas d'abrutis part !", (3, 4, "gens"), "Un tas de gens part !"),
        ("fr", "Un tas de x part", (3, 4, "individus"), "Un tas d'individus part"),
        ("it", "Quello sciocco ride", (1, 2, "tipo"), "Quel tipo ride"),
        ("en", "Take my ***xx*** hat", (2, 3, ""), "Take my hat"),
        ("en", "Take my <i><b>xx</b></i> hat", (2, 3, ""), "Take my hat"),
        ("en", "Take **it xx** now", (2, 3, ""), "Take **it** now"),
        ("en", "Take [b]xx it[/b] now", (1, 2, ""), "Take [b]it[/b] now"),
        ("en", "It xx Anna off", (1, 4, "annoys anna"), "It annoys Anna"),
        ("en", "Xx example.org is down", (0, 1, ""), "example.org is down"),
        ("en", "xx , run `ls .` now .", (0, 1, ""), "run `ls .` now."),
        ("zh", "笨蛋，火车到了。", (0, 1, ""), "火车到了。"),
    ],
)
def test_edits_are_mended(lang, text, edit, mended):
    assert Sentence(text, lang).apply([Edit(*edit)]) == mended


def test_disguises_fold_away_and_unspaced_languages_are_segmented():
    assert [fold(word) for word in ("#SHIIIIT", "sh1t", "a$$", "42")] == ["shit", "shit", "ass", "0"]
    assert [fold(word) for word in ("f.u.c.k", "x\u0443й", "әрә")] == ["fuck", "хуй", "әрә"]
    assert Sentence("我们的电脑", "zh").words == ["我们", "的", "电脑"]
    assert Sentence("バカンスに行く", "ja").words == ["バカンス", "に", "行く"]


@pytest.mark.parametrize("invisible", ["\u00ad", "\u200b", "\u2060", "\ufeff", "\u200e"])
def test_an_invisible_character_splits_no_word(invisible):
    assert Sentence(f"an idi{invisible}ot", "en").keys == ["an", "idiot"]
    assert Sentence(f"我们的电{invisible}脑", "zh").keys == ["我们", "的", "电脑"]


@pytest.mark.parametrize(
    "span",
    [
        "https://example.com/crap?x=1",
        "files.example.net/crap/index",
        "crap.org",
        "mr.crap@example.com",
        "@crap_fan",
        "`git rm crap`",
        "<code>del crap</code>",
        "~/crap/notes",
        "crap.txt",
        "B52",
    ],
)
@pytest.mark.parametrize(("lang", "frame"), [("en", "Open {} now."), ("zh", "打开{}，看看。")])
def test_a_protected_span_is_one_word_that_no_edit_takes(span, lang, frame):
    if lang == "zh" and span[0] in "@~B":
        frame = "打开 {} 看看。"
    text = frame.format(span)
    sentence = Sentence(text, lang)
    assert sentence.words[1] == span and "crap" not in sentence.keys
    assert sentence.can_edit(0, 1) and not sentence.can_edit(0, 2)
    assert keeps_protected(text, span) and not keeps_protected(text, frame.format(""))


@pytest.mark.parametrize(
    "text", ["what crap.it is late", "don`t talk crap, it`s late", "SH1T crap", "<crap>"]
)
def test_what_only_resembles_a_protected_span_can_be_edited(text):
    sentence = Sentence(text, "en")
    assert "crap" in sentence.keys and not any(sentence.protected)
