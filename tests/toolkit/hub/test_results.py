import json
import shutil
from pathlib import Path

import pytest

from evaluation import leaderboard
from tests.boards import page_texts, reference, write_result, write_table
from tests.hub_server import TOKEN, Repo
from toolkit import ToolkitError, read_table
from toolkit.base.files import file_digest
from toolkit.base.privacy import public
from toolkit.hub import push, submission_upload

DEV = Path("submissions/dev")
REPO = "dataset", "me/run"


def result(name="mine", **options):
    return write_result(DEV / name, split="dev", n=4, **options)


def figures(folder):
    return [board.report()["entries"][0]["figures"] for board in leaderboard(folder)]


def test_a_pulled_submission_ranks_with_its_stored_scores(toolkit, hub):
    folder = result()
    before, table = figures(DEV), (folder / "submission.tsv").read_bytes()
    assert toolkit("push", folder, "me/run").stdout == f"{hub.url}/datasets/me/run\n"
    repo = hub.repos[REPO]
    assert repo.private and len(repo.commits) == 2
    assert b"Content warning" in repo.files["README.md"] and b"AvgP" in repo.files["README.md"]

    shutil.rmtree("submissions")
    assert toolkit("pull", "me/run").stdout == f"{folder}\n"
    assert figures(DEV) == before and (folder / "submission.tsv").read_bytes() == table
    assert before[0]["j"]["AvgP"]["low"] is not None
    assert "not published" in toolkit("leaderboard", "--format", "html").stderr


def test_references_tokens_and_paths_stay_behind(toolkit, hub, tmp_path):
    model = str(tmp_path / "my models" / "final")
    settings = {
        "model": model,
        "pairs": ["clients/acme/pairs.tsv"],
        "api_key": "hush",
        "note": f"use {TOKEN}",
    }
    folder = result(settings=settings, models={model: "1"}, provenance={"ranked_by": [model]})
    for stray in ("references.tsv", ".unfinished-0.jsonl", "scores/rows.tsv", "README.md"):
        (folder / stray).write_text(reference("en", 0))
    toolkit("push", folder, "me/run")
    files = hub.repos[REPO].files
    assert len(files) == 6
    for secret in (tmp_path.name, "acme", "hush", TOKEN, "../references", reference("en", 0)):
        assert secret.encode() not in b"".join(files.values())
    assert json.loads(files["manifest.json"])["models"] == {"final": "1"}


def test_names_that_are_no_paths_are_published_as_they_are():
    names = ["org/model@refs/pr/1", "cache:trained/a/b/c", "sk-team-submission-final", "and/or", "</toxic>"]
    assert public(names) == names
    assert public(["https://me:pw@host/v1?key=1", "own/pairs.tsv"]) == ["https://host/v1", "pairs.tsv"]


def test_further_columns_are_left_out_and_the_scores_still_belong(toolkit, hub):
    folder = result()
    table, old = folder / "submission.tsv", file_digest(folder / "submission.tsv")
    header, *lines = table.read_text().splitlines()
    table.write_text("".join([f"{header}\tid\tgold\n", *(f"{line}\t7\tthe answer\n" for line in lines)]))
    for file in folder.rglob("*.json"):
        file.write_text(file.read_text().replace(old, file_digest(table)))
    assert "gold" in toolkit("push", folder, "me/run").stderr
    toolkit("pull", "me/run", "--out", "back")
    assert list(read_table("back/submission.tsv").extras) == ["id"] and figures("back") == figures(DEV)


def test_datasets_loads_the_table_as_text(toolkit, hub, tmp_path):
    import datasets

    texts = ["NA", "007", ' a "quote"\nand\ta line ', "null"]
    toolkit(
        "push", result(languages=["hin"], source=lambda _, n: texts[n], output=lambda _, n: f"0{n}"), "me/run"
    )
    for name, content in hub.repos[REPO].files.items():
        (tmp_path / "run" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "run" / name).write_bytes(content)
    rows = datasets.load_dataset(str(tmp_path / "run"), split="train", cache_dir=str(tmp_path / "arrow"))
    assert rows.to_dict() == {
        "toxic_sentence": texts, "neutral_sentence": ["00", "01", "02", "03"], "lang": ["hin"] * 4
    }  # fmt: skip


def test_a_leaderboard_is_a_space_without_the_references(toolkit, hub):
    result("honest")
    assert "never uploaded" in toolkit("push", result("human", output=reference), "me/run", fails=True).stderr
    toolkit("push", DEV.absolute(), "me/board", "--public")
    ((key, repo),) = hub.repos.items()
    assert key == ("space", "me/board") and not repo.private and b"sdk: static" in repo.files["README.md"]
    assert repo.files.keys() == {".gitattributes", "README.md", "index.html"}
    page = repo.files["index.html"].decode()
    assert "mild en" in str(page_texts(page)) and "polite en" not in str(page_texts(page))
    assert str(Path.cwd()) not in page


def test_a_dry_run_lists_the_files_without_a_token_or_a_request(toolkit, hub, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    listed = toolkit("push", result(), "me/run", "--dry-run").stdout.split()[1::2]
    assert "hf auth login" in toolkit("push", result(), "me/run", fails=True).stderr
    assert not hub.requests
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    toolkit("push", result(), "me/run")
    assert sorted(hub.repos[REPO].files) == [".gitattributes", *listed]


def test_going_public_and_pushing_in_public_need_the_option(toolkit, hub, monkeypatch):
    toolkit("push", result(), "me/run")
    repo = hub.repos[REPO]
    repo.files["notes.txt"] = b"private"
    assert "stays private" in toolkit("push", result(), "me/run", "--public").stderr and repo.private
    del repo.files["notes.txt"]
    toolkit("push", result(), "me/run", "--public")
    assert "--public" in toolkit("push", result("other"), "me/run", fails=True).stderr
    assert not repo.private and len(repo.commits) == 2
    monkeypatch.delenv("HF_TOKEN")
    toolkit("pull", "me/run", "--out", "anyones")


def test_a_second_push_removes_old_files_in_its_commit_and_a_revision_has_them(toolkit, hub):
    toolkit("push", result("first", protocol="quick"), "me/run")
    repo = hub.repos[REPO]
    first, repo.files["LICENSE"] = repo.head, b"mine"
    toolkit("push", result("second"), "me/run")
    assert len(repo.commits) == 3 and "LICENSE" in repo.files and not any("quick" in n for n in repo.files)
    toolkit("pull", "me/run", "--revision", first, "--out", "old")
    assert leaderboard("old")[0].protocol == "quick"
    assert "no such revision" in toolkit("pull", "me/run", "--revision", "v9", fails=True).stderr


def test_a_pull_replaces_a_different_result_only_by_force(toolkit):
    folder = result()
    toolkit("push", folder, "me/run")
    table, manifest = (folder / "submission.tsv").read_bytes(), (folder / "manifest.json").read_bytes()
    result(protocol="quick")
    (folder / "submission.tsv").unlink()  # as in a clone
    toolkit("pull", "me/run")
    assert len(leaderboard(DEV)) == 2 and (folder / "manifest.json").read_bytes() == manifest

    for change in (lambda: write_table(folder / "submission.tsv", []), lambda: result(output=reference)):
        change()
        mine = (folder / "submission.tsv").read_bytes()
        assert "different result" in toolkit("pull", "me/run", fails=True).stderr
        assert (folder / "submission.tsv").read_bytes() == mine
    toolkit("pull", "me/run", "--force")
    assert (folder / "submission.tsv").read_bytes() == table and len(list(folder.glob("scores/pan25*"))) == 2
    assert "other files" in toolkit("pull", "me/run", "--out", "submissions", "--force", fails=True).stderr


def test_a_pull_takes_no_code_and_stays_in_its_folder(toolkit, hub, tmp_path):
    toolkit("push", result(), "me/run")
    shutil.rmtree("submissions")
    shutil.rmtree(tmp_path / "cache")
    files = hub.repos[REPO].files
    manifest = json.loads(files["manifest.json"]) | {"name": "../../out", "split": ".."}
    files |= {"manifest.json": json.dumps(manifest).encode(), "run.py": b"", "scores/../../out.tsv": b""}
    folder = Path(toolkit("pull", "me/run").stdout.strip()).resolve()
    written = [file for file in tmp_path.rglob("*") if file.is_file() and file.name != ".lock"]
    assert folder.parent.parent == Path("submissions").resolve()
    assert len(written) == 4 and all(file.is_relative_to(folder) for file in written)


def test_a_table_that_does_not_match_its_manifest_travels_neither_way(toolkit, hub):
    folder = result()
    toolkit("push", folder, "me/run")
    hub.repos[REPO].files["submission.tsv"] += b"a\tb\ten\n"
    assert "not usable" in toolkit("pull", "me/run", "--out", "back", fails=True).stderr
    assert not list(Path("back").rglob("*.tsv"))
    write_table(folder / "submission.tsv", [("a", "b", "en")])
    assert "edited" in toolkit("push", folder, "me/run", fails=True).stderr


@pytest.mark.parametrize(
    ("request_", "fault", "message"),
    [
        ("repos/create", 401, "does not accept your token"),
        ("repos/create", 403, "no permission"),
        ("preupload", 429, "rate limit is reached). Wait 7 seconds"),
        ("commit", 403, "no permission"),
        ("commit", 412, "someone else"),
        ("commit", 500, "answered 500"),
        ("commit", "drop", "connection"),
        ("commit", "drop after", "connection"),
    ],
)
def test_each_fault_of_a_push_is_explained_and_a_retry_is_safe(request_, fault, message, toolkit, hub):
    hub.faults[request_] = fault
    output = toolkit("push", result(), "me/run", fails=True).output
    assert message in output and TOKEN not in output
    hub.faults.clear()
    toolkit("push", result(), "me/run")
    assert [len(files) for files in hub.repos[REPO].commits.values()] == [1, 6]


@pytest.mark.parametrize(("fault", "message"), [("drop", "connection"), (429, "rate limit")])
def test_a_failed_pull_loses_nothing_and_resumes(fault, message, toolkit, hub):
    toolkit("push", result(), "me/run")
    before = figures(result(quality=0.3, output=reference))
    hub.faults["resolve/.*/submission.tsv"] = fault
    assert message in toolkit("pull", "me/run", "--force", fails=True).stderr
    assert figures(DEV) == before
    hub.faults.clear()
    hub.requests.clear()
    toolkit("pull", "me/run", "--force")
    assert figures(DEV) != before and not any("scores" in request for request in hub.requests)


def test_mistakes_are_named(toolkit, hub):
    Path("empty").mkdir()
    hub.repos["model", "me/plain"] = Repo(False, {"0" * 40: {"config.json": b"{}"}})
    for arguments, message in {
        ("push", "empty", "me/run"): "no finished training, result folder",
        ("push", "no/where", "me/run"): "no folder",
        ("push", "lg_classifier", "me/run"): "toolkit train",
        ("push", result(), "run"): "OWNER/NAME",
        ("push", result(), "others/run"): "no permission",
        ("pull", "me/absent"): "Check the name",
        ("pull", "me/plain"): "--set model=me/plain",
    }.items():
        assert message in toolkit(*arguments, fails=True).stderr


def test_the_references_are_not_pushed_from_python_either(hub):
    with pytest.raises(ToolkitError, match="never uploaded"):
        push(submission_upload(str(result("human", output=reference)), "me/run"), public=False)
    assert not hub.repos
