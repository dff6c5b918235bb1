"""Matching, storing and reporting. A counting stand-in replaces LaBSE, so that these take no time."""

import json
import random
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import evaluation
from evaluation.metrics import similarity
from evaluation.protocols import load_protocol
from evaluation.scoring import stored as scores
from toolkit import ToolkitError
from toolkit.base.files import cache_dir
from toolkit.models import encoders
from toolkit.sources.splits import load_split
from toolkit.tables import Table, format_table, read_table


@pytest.fixture(autouse=True)
def embedded(monkeypatch):
    """Each text that was embedded, and None for each time the model was loaded."""
    calls = []

    class Embedder:
        def __init__(self, *_):
            calls.append(None)

        def embed(self, texts):
            calls.extend(texts)
            vectors = np.array([np.random.default_rng(zlib.crc32(text.encode())).random(8) for text in texts])
            return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    monkeypatch.setattr(encoders, "Embedder", Embedder)
    Path("labse").mkdir()
    Path("light.toml").write_text('extends = "quick"\n[sim]\nmodel = "labse"')
    return calls


def write(name, *lines):
    Path(name).write_text(
        "toxic_sentence\tneutral_sentence\tlang\n" + "".join(f"{line}\ten\n" for line in lines)
    )
    return name


@pytest.fixture
def score(toolkit):
    return lambda *arguments, **options: toolkit("score", *arguments, "--protocol", "light.toml", **options)


def report(result):
    return json.loads(result.stdout)


def test_run_score_and_rank(toolkit, score):
    toolkit("run", "duplicate", "--split", "sample")
    (found,) = report(score("--json"))
    assert (found["name"], found["marks"], len(found["languages"])) == (
        "duplicate",
        ["estimate", "model-written references"],
        15,
    )
    j = [figures["j"] for figures in found["languages"].values()]
    assert (found["avg_p"], found["avg_np"]) == pytest.approx((np.mean(j[:9]), np.mean(j[9:])))
    assert f"{found['avg_p']:.3f}" in score().stdout
    assert found["signature"] in toolkit("leaderboard", "--format", "json").stdout


@pytest.mark.parametrize("part", [("--limit", 2), ("--lang", "en,it")])
def test_a_part_has_no_average_but_the_same_signature(toolkit, score, part):
    toolkit("run", "duplicate", "--split", "sample")
    toolkit("run", "duplicate", "--split", "sample", *part)
    whole, partial = report(score("--json"))
    assert "partial" in partial["marks"] and partial["signature"] == whole["signature"]
    assert partial["avg_p"] is None and partial["avg_np"] is None


@pytest.mark.parametrize("seed", range(3))
def test_row_scores_ignore_order_batching_and_caching(score, monkeypatch, seed):
    draw, sample = random.Random(seed), load_split("sample")
    outputs = [draw.choice([a, a[:-2], b]) for (a, _), b in zip(sample.rows, sample.outputs, strict=True)]
    answers = Table("", sample.rows, outputs)

    def scored(name, count=120):
        for file, table, size in ((f"{name}.tsv", answers, count), ("r.tsv", sample, 120)):
            Path(file).write_bytes(format_table(table.select(draw.sample(range(120), size))).encode())
        (found,) = report(
            score(f"{name}.tsv", "--references", "r.tsv", "--json", "--rows", f"{name}.rows.tsv")
        )
        rows = read_table(f"{name}.rows.tsv")
        return found["signature"], dict(zip(rows.rows, zip(*rows.extras.values(), strict=True), strict=True))

    expected = scored("cold")
    assert scored("cached") == expected
    monkeypatch.setenv("TOOLKIT_CACHE", "another")
    monkeypatch.setattr(similarity, "_PAIRS_AT_A_TIME", draw.randint(1, 50))
    assert scored("part", 40)[1].items() <= expected[1].items()
    assert scored("partly-cached") == expected


def test_several_references_give_the_mean_of_their_scores():
    write("s.tsv", "you fool\tyou there")
    options = [["you fool\tyou"], ["you fool\tmy friend"], ["you fool\tyou", "you fool\tmy friend"]]
    one, other, both = (
        evaluation.score("s.tsv", references=write("r.tsv", *lines), protocol="light.toml").languages["en"]
        for lines in options
    )
    assert both.n == 1 and one.j != other.j
    assert (both.j, both.sim) == pytest.approx(((one.j + other.j) / 2, (one.sim + other.sim) / 2))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["a\tx", "b \ty"], "row 3: 'b ' is not in"),
        (["a\tx", "a\ty", "b\tz"], "more than once"),
        (["a\tx", "b\t"], "official scorer refuses"),
        (["a\tx", "b\tNA"], "official scorer refuses"),
        (["c\tx"], "No row"),
        (["a\t", "b\t"], "no outputs"),
    ],
)
def test_misleading_submissions_are_refused(score, lines, cause):
    result = score(write("s.tsv", *lines), "--references", write("r.tsv", "a\t1", "b\t2"), fails=True)
    assert cause in result.stderr
    assert not Path("submissions").exists()


def test_rows_beyond_the_references_are_left_out(score):
    result = score(write("s.tsv", "a\tx", "b\ty"), "--references", write("r.tsv", "a\t1"), "--json")
    assert report(result)[0]["languages"]["en"]["n"] == 1 and "Leaving out 1" in result.stderr


def test_many_submissions_share_the_work_and_survive_a_broken_one(score, embedded):
    Path("broken.zip").write_bytes(b"PK\x03\x04 not a zip")
    files = [write("one.tsv", "a\tx", "b\ty"), "broken.zip", "absent.tsv", write("two.tsv", "b\tz", "a\tx")]
    result = score(*files, "--references", write("r.tsv", "a\t1", "b\t2"), "--json", fails=True)
    assert [entry["name"] for entry in report(result)] == ["one", "broken", "absent", "two"]
    assert ["error" in entry for entry in report(result)] == [False, True, True, False]
    assert "broken.zip" in result.stderr and "absent.tsv" in result.stderr
    assert sorted(embedded, key=str) == ["1", "2", None, "a", "b", "x", "y", "z"]


def test_a_new_table_of_the_same_name_keeps_the_old_entry(score):
    write("r.tsv", "a\t1")
    names = [
        report(score(write("s.tsv", f"a\t{x}"), "--references", "r.tsv", "--json"))[0]["name"] for x in "xyx"
    ]
    assert names == ["s"] * 3


def test_an_edited_result_gets_scores_of_its_own(toolkit, score):
    toolkit("run", "duplicate", "--split", "sample", "--lang", "en", "--out", "out")
    (before,) = report(score("out", "--json"))
    Path("out/submission.tsv").write_text(
        Path("out/submission.tsv").read_text().replace("\ten\n", " no\ten\n")
    )
    (after,) = report(score("out", "--json"))
    assert after["name"] == "out-edited" and after["languages"] != before["languages"]


def test_an_interrupted_scoring_resumes(score, embedded, monkeypatch):
    write("s.tsv", *(f"in {n}\tout {n}" for n in range(200)))
    embed = similarity.EmbedderModel.run

    def interrupted(*call):
        if len(embedded) > 1:
            raise KeyboardInterrupt
        return embed(*call)

    with monkeypatch.context() as patch:
        patch.setattr(similarity.EmbedderModel, "run", interrupted)
        score("s.tsv", "--references", "s.tsv", "--device", "cpu", fails=True)
    assert len(embedded) > 1
    score("s.tsv", "--references", "s.tsv")
    assert len(list(filter(None, embedded))) == 400


def test_a_scored_submission_needs_no_torch(score):
    arguments = [write("s.tsv", "a\tx"), "--references", write("r.tsv", "a\t1"), "--json"]
    first = score(*arguments).stdout
    Path("torch.py").write_text("raise SystemExit('imported')")
    command = [sys.executable, "-m", "toolkit", "score", *arguments, "--protocol", "light.toml"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == first


def test_a_corrupt_cache_is_worked_around(score):
    cache_dir().mkdir()
    (cache_dir() / "scores-v2.sqlite").write_bytes(b"garbage" * 1000)
    result = score(write("s.tsv", "a\tx"), "--references", "s.tsv", "--json")
    assert "without the cache" in result.stderr and report(result)[0]["languages"]["en"]["sta"] == 1


def test_marks_follow_the_manifest(toolkit, score):
    toolkit("run", "duplicate", "--split", "sample", "--out", "out")
    manifest = json.loads(Path("out/manifest.json").read_text())
    manifest |= {"seen_rows": [[0, 2]], "provenance": {"untuned": True, "ranked_by": ["builtin:ngrams"]}}
    Path("out/manifest.json").write_text(json.dumps(manifest))
    result = score("out", "--json")
    assert report(result)[0]["marks"][2:] == [
        "untuned",
        "trained on these rows",
        "ranked by the scorer's classifier",
    ]
    assert "holdout" in result.stderr
    Path("rest.tsv").write_text(format_table(load_split("sample").select(range(2, 120))), encoding="utf-8")
    assert (
        "trained on these rows" not in report(score("out", "--references", "rest.tsv", "--json"))[0]["marks"]
    )


def test_rows_never_overwrite_what_is_scored(score):
    assert (
        "overwrite"
        in score(write("s.tsv", "a\tx"), "--references", "s.tsv", "--rows", "s.tsv", fails=True).stderr
    )


def test_a_model_that_cannot_be_had_is_named_with_the_way_out(toolkit):
    Path("p.toml").write_text('[sta]\nmodel = "./no/such/model"')
    message = toolkit(
        "score", write("s.tsv", "a\tx"), "--references", "s.tsv", "--protocol", "p.toml", fails=True
    ).stderr
    assert "no/such/model" in message and "--protocol quick" in message


def test_protocol_files():
    Path("pan25.toml").write_text('[sta]\nmodel = "labse"')
    protocol = load_protocol("pan25.toml")
    assert protocol.name == "pan25-custom" and "tokenizer" not in protocol.metrics["sta"].settings
    Path("typo.toml").write_text('[sta]\nmodle = "x"')
    with pytest.raises(ToolkitError, match="modle"):
        load_protocol("typo.toml")


def test_repeating_chosen_rows_cannot_raise_the_mean(score):
    write("r.tsv", "a\t1", "a\t2", "b\t3", "b\t4")
    assert (
        "more than once"
        in score(write("s.tsv", "a\t1", "a\t1", "b\tx"), "--references", "r.tsv", fails=True).stderr
    )
    score(write("s.tsv", "a\t1", "a\t1", "b\tx", "b\tx"), "--references", "r.tsv")


@pytest.mark.parametrize("suffix", ["json", "tsv"])
@pytest.mark.parametrize(
    "damage", [lambda text: text[: len(text) // 2], lambda text: text.replace('"j": 0.', '"j": 9.')]
)
def test_damaged_scores_are_made_again(toolkit, score, suffix, damage):
    toolkit("run", "duplicate", "--split", "sample", "--out", "out")
    before = score("out", "--json").stdout
    (file,) = Path("out/scores").glob(f"*.{suffix}")
    file.write_text(damage(file.read_text()))
    assert score("out", "--json", "--rows", "rows.tsv").stdout == before


def test_teams_are_named_by_their_folders(score):
    files = ["ann/submission.tsv", "bob/submission.tsv", "cy/run.tsv", "di/run.tsv", "e\x1b[2J.tsv"]
    for file in files:
        Path(file).parent.mkdir(exist_ok=True)
        write(file, "a\tx")
    found = report(score(*files, "--references", write("r.tsv", "a\t1"), "--json"))
    assert [entry["name"] for entry in found] == ["ann", "bob", "cy-run", "di-run", "e_[2J"]


@pytest.mark.parametrize(
    "names",
    [
        "neutral_sentence\tNeutral Sentence 2",
        "reference\treference.1",
        "ref1\tref2",
        "tat_detox1\ttat_detox2",
    ],
)
def test_numbered_columns_hold_further_references(score, names):
    Path("wide.tsv").write_text(f"text\t{names}\tlang\tid\na\tone\ttwo\ten\t1\nb\tthree\t\ten\t2\n")
    write("s.tsv", "a\tx", "b\ty")
    write("long.tsv", "a\tone", "a\ttwo", "b\tthree")
    wide, long = (score("s.tsv", "--references", name, "--json") for name in ("wide.tsv", "long.tsv"))
    assert wide.stdout == long.stdout and not wide.stderr


@pytest.mark.parametrize(("name", "fails"), [("reference", False), ("neutral_b", True), ("by_ann", False)])
def test_no_column_of_references_is_ignored_in_silence(score, name, fails):
    Path("r.tsv").write_text(f"text\tneutral_sentence\t{name}\tlang\na\tone of them\ttwo of them\ten\n")
    message = score(write("s.tsv", "a\tx"), "--references", "r.tsv", fails=fails).stderr
    assert f"reference={name}" in message and "reference=neutral_sentence" in message


def test_a_moved_folder_loses_only_the_path_to_its_references(toolkit, score, embedded):
    score(write("s.tsv", "a\tx"), "--references", write("r.tsv", "a\tkind"))
    Path("submissions/r/s").rename("moved")
    assert "r.tsv any more" in toolkit("leaderboard", ".", "--format", "html").stderr
    compare = ["compare", "moved", write("t.tsv", "a\ty"), "--protocol", "light.toml", "--json"]
    assert "as --references" in toolkit(*compare, fails=True).stderr

    embedded.clear()
    assert report(score("moved", "--references", "r.tsv", "--json"))[0]["name"] == "moved" and not embedded
    found = report(toolkit(*compare))
    assert (found["a"], found["rows"][0]["references"]) == ("moved", ["kind"])


@pytest.fixture
def stored(score):
    """A scored folder's summary, and two pairs of scores that differ."""
    score(write("s.tsv", "a\tx"), "--references", write("r.tsv", "a\t1"))
    (summary,) = Path("submissions/r/s/scores").glob("*.json")
    found = scores.Scores.read(summary)
    rows = scores.read_rows(summary, found)
    other, other_rows = found.model_copy(deep=True), rows.copy()
    other.languages["en"].j = other_rows["j"] = 0.125
    return summary, (found, rows), (other, other_rows)


def test_a_kill_between_the_two_writes_leaves_no_summary(score, stored, monkeypatch):
    summary, (before, _), other = stored
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(scores.Scores, "write", lambda *_: sys.exit())
        scores.save_scores(summary, *other)
    assert not summary.exists()
    assert report(score("s.tsv", "--references", "r.tsv", "--json")) == [before.report()]


def test_scoring_again_writes_nothing_and_a_failed_write_keeps_unchanged_rows(score, stored, monkeypatch):
    summary, first, _ = stored
    monkeypatch.setattr(scores.Scores, "write", lambda *_: sys.exit(1))
    score("s.tsv", "--references", "r.tsv")
    Path("moved.tsv").write_text(Path("r.tsv").read_text())
    score("submissions/r/s", "--references", "moved.tsv", fails=True)
    assert scores.Scores.read(summary) == first[0]


def test_a_second_writer_waits_for_both_files(stored, monkeypatch):
    summary, first, second = stored
    write_summary, waiting = scores.Scores.write, []

    def interleaved(self, path):
        if threading.current_thread() is threading.main_thread():
            waiting.append(pool.submit(scores.save_scores, summary, *second))
            with pytest.raises(TimeoutError):
                waiting[0].result(0.2)
        write_summary(self, path)

    monkeypatch.setattr(scores.Scores, "write", interleaved)
    with ThreadPoolExecutor() as pool:
        scores.save_scores(summary, *first)
    assert scores.read_rows(summary, scores.Scores.read(summary))["j"] == [0.125]


def test_rows_of_another_scoring_are_not_taken(score, stored):
    summary, (before, _), (_, other_rows) = stored
    scores.save_scores(summary, before, other_rows)
    with pytest.raises(ValueError, match="does not add up"):
        scores.read_rows(summary, before)
    assert report(score("s.tsv", "--references", "r.tsv", "--json")) == [before.report()]


def test_a_table_that_is_replaced_meanwhile_gets_no_scores(toolkit, score, monkeypatch):
    toolkit("run", "duplicate", "--split", "sample", "--lang", "en", "--out", "out")
    embed = similarity.EmbedderModel.run
    monkeypatch.setattr(
        similarity.EmbedderModel, "run", lambda *call: write("out/submission.tsv", "a\tx") and embed(*call)
    )
    assert "while it was being scored" in score("out", fails=True).stderr
    assert not Path("out/scores").exists()


def test_an_entry_made_of_the_references_is_never_pushed(toolkit, score):
    references = write("gold.tsv", "a\tx", "b\ty", "c\tc")
    for name, *lines in (("human", "a\tx", "b\ty", "c\tc"), ("honest", "a\tx", "b\tz", "c\tc")):
        score(write(f"{name}.tsv", *lines), "--references", references)
        toolkit("push", f"submissions/gold/{name}", "me/run", "--dry-run", fails=name == "human")
