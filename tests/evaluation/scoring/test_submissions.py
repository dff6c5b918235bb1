"""Matching submissions to references, and reporting their scores."""

import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import evaluation
from evaluation.metrics import similarity
from tests.evaluation.scoring.conftest import report, write
from toolkit.base.files import cache_dir
from toolkit.sources.splits import load_split
from toolkit.tables import Table, format_table, read_table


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


def test_repeating_chosen_rows_cannot_raise_the_mean(score):
    write("r.tsv", "a\t1", "a\t2", "b\t3", "b\t4")
    assert (
        "more than once"
        in score(write("s.tsv", "a\t1", "a\t1", "b\tx"), "--references", "r.tsv", fails=True).stderr
    )
    score(write("s.tsv", "a\t1", "a\t1", "b\tx", "b\tx"), "--references", "r.tsv")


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
    assert "r.tsv any more" in score("moved", fails=True).stderr
    embedded.clear()
    assert report(score("moved", "--references", "r.tsv", "--json"))[0]["name"] == "moved" and not embedded
    assert "refs:none" not in score("moved").stdout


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


def odd_manifest(folder):
    Path(folder).mkdir()
    write(f"{folder}/submission.tsv", "a\tx")
    Path(folder, "manifest.json").write_text('{"name": [], "rows": 3}')
    return folder


def test_odd_entries_stop_no_other(score, monkeypatch):
    with zipfile.ZipFile("commas.zip", "w") as archive:
        archive.writestr("submission.tsv", "text,output,lang\na,x,en\n")
    Path("keys.jsonl").write_text('{"foo": 1, "bar": 2}\n')
    run = similarity.EmbedderModel.run
    monkeypatch.setattr(
        similarity.EmbedderModel, "run", lambda *call: 1 / ("bomb" not in call[2]) and run(*call)
    )
    odd = ["commas.zip", "keys.jsonl", odd_manifest("odd"), write("text.tsv", "a\tbomb")]
    Path("empty").mkdir()
    odd += ["empty", "y" * 300]
    sound = [write("x" * 250 + ".tsv", "a\tx"), write("fine.tsv", "a\ty")]
    found = report(score(*odd, *sound, "--references", write("r.tsv", "a\t1"), "--json", fails=True))
    assert [entry.get("path") for entry in found] == [*odd, None, None]
    assert "official scorer would not read" in found[0]["error"] and found[-1]["languages"]["en"]["n"] == 1


def test_a_lone_failure_is_listed_too(score):
    (found,) = report(score("absent.tsv", "--references", write("r.tsv", "a\t1"), "--json", fails=True))
    assert found["name"] == "absent" and "absent.tsv" in found["error"]


def j_of(score, *arguments):
    return report(score(*arguments, "--json"))[0]["languages"]["en"]["j"]


def test_tables_of_every_shape_give_the_same_score(toolkit, score):
    gold = write("gold.tsv", "you fool\tyou there", "shut up now\tbe quiet now")
    expected = j_of(
        score, write("plain.tsv", "you fool\tyou all", "shut up now\thush now"), "--references", gold
    )
    rows = "you fool,you there,you all\nshut up now,be quiet now,hush now\n"
    Path("both.csv").write_text(f"source,reference,prediction\n{rows}")
    Path("odd.csv").write_text(f"a,b,c\n{rows}")
    Path("lines.txt").write_text("you all\nhush now\n")
    Path("ids.jsonl").write_text(
        '{"id": "k", "text": "you fool", "output": "you all"}\n'
        '{"id": "b", "text": "shut up now", "output": ["hush now"]}'
    )
    Path("truth.jsonl").write_text('{"id": "b", "text": "be quiet now"}\n{"id": "k", "text": "you there"}')
    for arguments in (
        ["both.csv", "--references", gold],
        ["both.csv"],
        ["odd.csv", "--references", "odd.csv", "--columns", "input=a,reference=b,output=c"],
        ["lines.txt", "--references", gold],
        ["ids.jsonl", "--references", "truth.jsonl"],
    ):
        assert j_of(score, *arguments, "--lang", "en") == expected, arguments
    # Each folder remembers its references, and how to read them.
    assert [entry["languages"]["en"]["j"] for entry in report(score("--json"))] == [expected] * 6
    assert not any("you there" in file.read_text() for file in Path("submissions").rglob("*.tsv"))


def test_rows_without_references_are_scored_apart(toolkit, score, toy_mirror):
    Path("comments.txt").write_text("what a fool\nshut up\n")
    toolkit("run", "duplicate", "--split", "test")
    toolkit("run", "duplicate", "--split", "test", "--limit", 2)
    toolkit("run", "duplicate", "--input", "comments.txt", "--lang", "en")
    own, whole, part = report(score("--json"))
    assert all("reference-free" in entry["marks"] for entry in (own, whole, part))
    assert whole["signature"] == part["signature"] != own["signature"]
    assert whole["avg_np"] and part["avg_np"] is None and own["languages"]["en"]["sim"] == pytest.approx(1)
    toolkit("pack", "submissions/test/duplicate", "--out", "team.zip")
    assert report(score("team.zip", "--json"))[0]["signature"] == whole["signature"]


def test_references_can_be_set_aside(toolkit, score):
    toolkit("run", "duplicate", "--split", "sample")
    (usual,), (free,) = report(score("--json")), report(score("--reference-free", "--json"))
    assert free["marks"] == ["estimate", "reference-free"] and free["signature"] != usual["signature"]
    assert len(list(Path("submissions/sample/duplicate/scores").glob("*.json"))) == 2


def test_a_bare_score_reads_a_runs_file_as_the_run_did(toolkit, score):
    Path("pairs.csv").write_text("a,b\nyou fool,you there\n")
    toolkit("run", "duplicate", "--input", "pairs.csv", "--lang", "pt", "--columns", "input=a,reference=b")
    expected = evaluation.Scorer("light.toml")("you fool", "you fool", "you there", "pt")
    assert report(score("--json"))[0]["signature"] == str(expected.signature)


@pytest.fixture
def edition():
    rows = [
        f"seu idiota {n}\tsenhor {n}\t{lang}\n" for lang in ("pt-BR", "zh-Hant-TW", "sw") for n in range(2)
    ]
    Path("gold.tsv").write_text("toxic_sentence\tneutral_sentence\tlang\n" + "".join(rows))
    Path("edition.toml").write_text(
        'protocol = "light.toml"\n[groups]\nWest = ["pt-BR"]\nEast = ["zh-Hant-TW", "sw"]\n'
        '[splits.test]\ninputs = "gold.tsv"\nmodel_written = true\n'
    )
    return "edition.toml"


def test_a_bare_score_follows_the_runs_edition(toolkit, edition):
    toolkit("run", "duplicate", "--edition", edition)
    (found,) = report(toolkit("score", "--json"))
    j = {lang: means["j"] for lang, means in found["languages"].items()}
    assert found["averages"] == pytest.approx({"West": j["pt-BR"], "East": (j["zh-Hant-TW"] + j["sw"]) / 2})
    assert (found["protocol"], found["avg_p"], found["avg_np"]) == ("light", None, None)
    assert "model-written references" in found["marks"] and "East" in toolkit("score").stdout


def test_a_participant_scores_without_the_editions_references(toolkit, score, edition):
    Path(edition).write_text(Path(edition).read_text() + 'references = "kept by the organisers.tsv"\n')
    toolkit("run", "duplicate", "--edition", edition)
    assert "--reference-free" in score(fails=True).stderr
    assert report(score("--reference-free", "--json"))[0]["averages"]["East"] > 0


def test_someone_elses_manifest_cannot_choose_a_protocol_file(toolkit, edition, monkeypatch):
    toolkit("run", "duplicate", "--edition", edition)
    monkeypatch.setenv("TOOLKIT_CACHE", "another installation")
    assert "could run code" in toolkit("score", fails=True).stderr
    toolkit("score", "--edition", edition)


def test_rows_keep_further_columns_and_only_public_references(score):
    sample = load_split("sample").select([0, 1])
    for name in ("one", "two"):
        table = Table("", sample.rows, [name] * 2, {"id": ["7", "9"], "j": ["mine", "mine"]})
        Path(f"{name}.tsv").write_bytes(format_table(table).encode())
    score("one.tsv", "two.tsv", "--split", "sample", "--rows", "rows.tsv")
    columns = read_table("rows.tsv").extras
    assert list(columns) == ["sta", "sim", "fl", "j", "system", "reference", "id", "original_j"]
    assert (columns["system"], columns["id"]) == (["one", "one", "two", "two"], ["7", "9"] * 2)
    assert columns["reference"] == sample.outputs * 2

    Path("gold.tsv").write_bytes(format_table(sample).encode())
    score("one.tsv", "--references", "gold.tsv", "--rows", "rows.tsv")
    assert list(read_table("rows.tsv").extras) == ["sta", "sim", "fl", "j", "id", "original_j"]


def test_copies_of_private_references_are_marked_whatever_their_punctuation(score):
    gold = write("gold.tsv", "a\tBe kind, please.", "b\tThank you!", "c\tHello")
    entries = (
        write("copy.tsv", "a\tbe kind please", "b\tthank  you", "c\tz"),
        write("own.tsv", "a\tx", "b\ty", "c\tHello"),
    )
    found = report(score(*entries, "--references", gold, "--json"))
    assert ["copies the references" in entry["marks"] for entry in found] == [True, False]
    Path("human.tsv").write_bytes(format_table(load_split("sample")).encode())
    assert "copies the references" not in score("human.tsv", "--split", "sample").stdout
