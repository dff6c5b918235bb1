from pathlib import Path

from toolkit import Row, load_system
from toolkit.tables import read_table


def test_it_equals_the_official_submission(toolkit, mirror, shared):
    toolkit(
        "run", "baselines/delete", "--input", shared / "data/codalab_test_phase_inputs.tsv", "--out", "out"
    )
    ours, official = read_table("out/submission.tsv"), read_table(shared / "data/submissions/delete.zip")
    assert len(ours.rows) == 9000
    assert (ours.rows, ours.outputs) == (official.rows, official.outputs)


def test_terms_are_pooled_and_match_whole_tokens():
    Path("terms.tsv").write_text("lang\tterm\nen\tdarn\nde\tmist\nzh\t笨蛋\n", encoding="utf-8")
    system = load_system("delete", settings={"lexicon": "terms.tsv"})
    rows = [Row("DARN  this mist thing, darn!", "en"), Row("你是笨蛋吗", "zh")]
    assert system.submit(rows) == ["this thing, darn!", "你是吗"]


def test_a_users_lexicon_brings_its_own_languages():
    Path("terms.tsv").write_text("lang\tterm\npt\tRaios\nth\tบ้า\nzh-TW\t笨蛋\n", encoding="utf-8")
    system = load_system("delete", settings={"lexicon": "terms.tsv"})
    rows = [Row("raios que frio", "pt-BR"), Row("คนบ้าพูด", "th"), Row("你是笨蛋嗎", "zh-TW")]
    assert system.submit(rows) == ["que frio", "คนพูด", "你是嗎"]
    assert [system.supports(lang) for lang in ("pt-BR", "en", "pl")] == [True, True, False]
    assert not load_system("delete").supports("pt")
    Path("words.txt").write_text("kurde\n")
    assert load_system("delete", settings={"lexicon": "words.txt"}).supports("pl")
