from pathlib import Path

import pytest

from toolkit import Row, ToolkitError
from toolkit.sources import datasets
from toolkit.sources.splits import load_split
from toolkit.tables import Table, format_table
from toolkit.task.languages import PARALLEL
from toolkit.task.rows import Pair, normalise
from toolkit.training.leaks import drop_leaks
from toolkit.training.pairs import MONOLINGUAL, hold_back, load_pairs


def inputs(split):
    return {normalise(row.text) for row in load_split(split).rows}


def test_public_pairs_lose_test_and_holdout_inputs(mirror, capsys):
    pairs, records = load_pairs([datasets.PARADETOX, *MONOLINGUAL], PARALLEL)
    assert not {normalise(pair.toxic) for pair in pairs} & (inputs("test") | inputs("holdout"))
    assert [sum(r.rows.values()) + r.leaks_dropped for r in records] == [3600, 19743, 12206]
    assert f"dropped {records[0].leaks_dropped} " in capsys.readouterr().err
    assert all(r.leaks_dropped for r in records)


def test_the_train_split_gives_the_pairs_of_its_data_set(toy_mirror):
    for all_of_dev, count in [(False, 2700), (True, 3600)]:
        by_name, [record] = load_pairs(["train"], all_of_dev=all_of_dev)
        by_id, _ = load_pairs([datasets.PARADETOX], all_of_dev=all_of_dev)
        assert (len(by_name), sorted(by_name), record.source) == (count, sorted(by_id), datasets.PARADETOX)


def test_the_held_out_edits_are_never_given_up(mirror):
    held_out = load_split("edits-holdout").pairs()
    assert len(held_out) == 600 and drop_leaks(held_out, "edits", all_of_dev=True)[0] == []


def test_all_of_dev_gives_up_holdout_but_never_test(toy_mirror):
    pairs, records = load_pairs([datasets.PARADETOX, "s-nlp/ru_paradetox"], PARALLEL, all_of_dev=True)
    used = {normalise(pair.toxic) for pair in pairs}
    assert used >= inputs("holdout") - inputs("test")
    assert not used & inputs("test")
    assert records[0].all_of_dev


def test_a_users_file_is_guarded_and_recorded_without_its_path(toy_mirror, tmp_path, capsys):
    leak = next(row.text for row in load_split("test").rows if row.lang == "en")
    rows = [Row(f" {leak.upper()}!!", "en"), Row("darn it", "en"), Row("blank", "en"), Row("Mist", "de")]
    (tmp_path / "own.tsv").write_text(format_table(Table("", rows, ["x", "oh no", "", "Oh"])), "utf-8")
    pairs, [record] = load_pairs([str(tmp_path / "own.tsv")], ["en"])
    assert pairs == [Pair("darn it", "oh no", "en")]
    assert (record.source, record.rows, record.leaks_dropped) == ("own.tsv", {"en": 1}, 1)
    assert "1 with an empty side" in capsys.readouterr().err


def test_useless_sources_are_refused(toy_mirror):
    Path("inputs.tsv").write_text("toxic_sentence\tlang\ndarn\ten\n")
    for source, message in [
        ("inputs.tsv", "no rewrites"),
        ("x.tsv", "no file"),
        ("s-nlp/ru_paradetox", "No pairs"),
    ]:
        with pytest.raises(ToolkitError, match=message):
            load_pairs([source], ["en"])


def test_validation_takes_its_share_of_each_language_and_whole_inputs():
    pairs = [Pair(f"{lang} {n}{mark}", "", lang) for lang in ("en", "ru") for n in range(50) for mark in "!?"]
    train, validation = hold_back(pairs, 0.1)
    assert sorted(train + validation) == sorted(pairs)
    assert [pair.lang for pair in validation] == ["en"] * 10 + ["ru"] * 10
    assert not {normalise(p.toxic) for p in train} & {normalise(p.toxic) for p in validation}
    assert hold_back(pairs, 0.1, seed=1)[1] != validation


def test_a_public_set_without_the_languages_is_not_recorded():
    Path("own.tsv").write_text("toxic\tneutral\tlang\nO maldito trem\tO trem\tpt\n")
    _, records = load_pairs(["s-nlp/paradetox", "own.tsv"], ["pt"])
    assert [record.source for record in records] == ["own.tsv"]
