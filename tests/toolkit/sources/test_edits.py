from collections import Counter

from toolkit.base.files import text_digest
from toolkit.sources import datasets, edits
from toolkit.sources.edits import held_out_fingerprints, load_edits
from toolkit.sources.records import fingerprint
from toolkit.sources.splits import load_split
from toolkit.task.languages import LANGUAGES, NON_PARALLEL
from toolkit.task.rows import Pair, normalise, why_unusable


def test_a_pair_is_rebuilt_from_its_hash_and_offsets(monkeypatch, capsys):
    sentence = "The damn tap is a piece of junk."
    entries = [
        edits._Entry(text_digest(sentence), [(4, 9, ""), (16, 31, "broken")]),
        edits._Entry(text_digest("A sentence that this copy lacks."), [(0, 1, "One")]),
    ]
    monkeypatch.setattr(edits, "_entries", lambda lang: entries)
    monkeypatch.setattr(datasets, "load_columns", lambda *_: {"text": ["Another one.", None, sentence]})
    assert load_edits(["en"]) == [Pair(sentence, "The tap is broken.", "en")]
    assert "lacks 1 of the 2" in capsys.readouterr().err


def test_a_language_without_edits_needs_no_data_set():
    assert load_edits(["pt"]) == []


def test_the_corpus_is_whole_and_shares_no_input_with_a_split(mirror):
    training, held_out = load_edits(LANGUAGES), load_edits(LANGUAGES, held_out=True)
    sizes = Counter(pair.lang for pair in training)
    assert all(sizes[lang] >= (400 if lang == "he" else 800) for lang in LANGUAGES)
    assert Counter(pair.lang for pair in held_out) == dict.fromkeys(NON_PARALLEL, 100)
    assert {fingerprint(pair.toxic) for pair in held_out} == held_out_fingerprints(LANGUAGES)
    assert not any(pair.toxic == pair.neutral or why_unusable(pair.neutral) for pair in training + held_out)

    official = {normalise(row.text) for split in ("dev", "test") for row in load_split(split).rows}
    trained, held = ({normalise(pair.toxic) for pair in pairs} for pairs in (training, held_out))
    assert official.isdisjoint(trained | held) and trained.isdisjoint(held)
