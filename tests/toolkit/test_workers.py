"""Real worker processes, on the CPU over gloo."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

import evaluation
import toolkit as api
from tests.made_systems import make_edition, outputs
from tests.tiny import tiny_mt5, tiny_qwen2
from toolkit import ToolkitError
from toolkit.training import loop
from toolkit.training.settings import Training
from toolkit.training.trainer import fine_tune

SYSTEM = """
import os, random, time
from pathlib import Path
from toolkit import Fallback, System

class Draw(System):
    chunk_size = 10

    def submit(self, rows):
        leads = not os.environ.get("FIRST") or os.environ["FIRST"] == str(os.getpid())
        with open("calls", "a") as calls:
            calls.write(f"{os.getpid()}\\n")
        time.sleep(0.05)
        pids = Path("calls").read_text().split()
        # Each waits for the other, so that both get a part however slowly they start.
        while os.environ.get("MEET") and len(set(pids)) < 2:
            pids = Path("calls").read_text().split()
        if pids.count(str(os.getpid())) == 3 and not leads:
            if os.environ["FAULT"] == "kill":
                os.kill(os.getpid(), 9)
            raise ValueError("boom")
        return [f"{row.text} {random.random()}" if len(row.text) % 5 else Fallback("odd") for row in rows]
"""
RUN = ("run", "draw", "--split", "sample", "--out")


def stored(folder):
    manifest = json.loads(Path(folder, "manifest.json").read_text())
    return Path(folder, "submission.tsv").read_bytes(), manifest | dict.fromkeys(
        ["name", "created", "seconds"]
    )


def calls():
    found = Path("calls").read_text().split()
    Path("calls").unlink()
    return found


@pytest.fixture
def alone(toolkit):
    Path("draw").mkdir()
    Path("draw/system.py").write_text(SYSTEM)
    Path("draw/system.toml").touch()
    toolkit(*RUN, "alone")
    assert len(calls()) == 12
    return stored("alone")


def test_torchrun_gives_the_result_of_one_process(alone):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    command = [*launcher, "--standalone", "-m", "toolkit", *RUN, "out"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"MEET": "1"})
    assert (done.returncode, done.stdout) == (0, "out\n"), done.stderr
    pids = calls()
    assert (len(pids), len(set(pids)), stored("out")) == (12, 2, alone)


@pytest.mark.parametrize(("fault", "cause"), [("kill", "A worker stopped"), ("raise", "ValueError: boom")])
def test_a_run_resumes_after_a_worker_fails(toolkit, alone, monkeypatch, fault, cause):
    with monkeypatch.context() as patch:
        for name, value in {"FAULT": fault, "MEET": "1", "FIRST": str(os.getpid())}.items():
            patch.setenv(name, value)
        assert cause in toolkit(*RUN, "out", "--devices", 2, fails=True).stderr
    assert not Path("out/submission.tsv").exists()
    assert "Resuming" in toolkit(*RUN, "out").stderr
    assert (len(calls()), stored("out")) == (13, alone)
    assert not psutil.Process().children()


def test_the_edition_reaches_the_other_workers(alone, monkeypatch):
    seen = "[f'{os.getpid()} {current_edition().name} {all_inputs_toxic()}' for row in rows]  #"
    imports = "from toolkit import all_inputs_toxic\nfrom toolkit.sources.editions import current_edition\n"
    code = SYSTEM.replace("return [", f"return {seen}").replace("chunk_size = 10", "chunk_size = 1")
    Path("draw/system.py").write_text(imports + code)
    monkeypatch.setenv("MEET", "1")
    with api.team(2):
        found = outputs(api.run("draw", edition=make_edition()))
    assert len(set(found)) == 2 and all(text.endswith(" Iberian 2027 True") for text in found)


def test_workers_end_with_a_killed_first_one():
    script = "import sys, toolkit\nwith toolkit.team(2):\n    print(flush=True)\n    sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as first:
        first.stdout.readline()
        assert len(psutil.Process(first.pid).children()) == 1
        first.kill()
        assert first.stdout.read() == b""  # returns once the other, which shares the pipe, has gone too


def test_a_worker_that_cannot_start_is_noticed(monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(ToolkitError, match="A worker stopped"), api.team(2):
        pass


def test_a_system_that_the_others_cannot_load_alike_is_refused(alone):
    Path("draw/system.toml").write_text("settings.size = 1")
    system = api.load_system("draw")
    system.settings = system.settings.model_copy(update={"size": 2})
    with pytest.raises(ToolkitError, match="other settings"), api.team(2):
        api.run(system, split="sample")


@pytest.mark.parametrize(
    ("options", "environment", "cause"),
    [
        (["--devices", "0,1"], {}, "CUDA_VISIBLE_DEVICES"),
        (["--devices", "2", "--device", "cuda:1"], {}, "not --device"),
        (["--devices", "2"], {"WORLD_SIZE": "2"}, "Leave out --devices"),
        ([], {"WORLD_SIZE": "2"}, "unset WORLD_SIZE"),
    ],
)
def test_mistakes_are_explained(toolkit, monkeypatch, options, environment, cause):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert cause in toolkit("run", "duplicate", "--split", "sample", *options, fails=True).stderr


EXAMPLES = [{"input_ids": [10 + n] * (1 + n % 4) + [1], "labels": [10 + n] * (1 + n % 3)} for n in range(13)]


def tune(base, out, kind="seq2seq", **changes):
    """The last step has one example for two workers."""
    settings = {"epochs": 1, "batch_size": 2, "learning_rate": 1e-3, "checkpoints": 4, "dropout": False}
    examples = (
        [{**e, "labels": [-100, *e["input_ids"][1:]]} for e in EXAMPLES] if kind == "causal" else EXAMPLES
    )
    record = fine_tune(
        str(base), kind, examples, examples[:5], Training(**settings | changes), Path(out), api.Runtime("cpu")
    )
    return record.results["losses"], load_file(next(Path(out).glob("*.safetensors")))


def assert_alike(one, other):
    assert one[0] == pytest.approx(other[0], rel=1e-4)
    torch.testing.assert_close(one[1], other[1], rtol=0, atol=5e-5)  # one step moves a weight by 1e-3


def after_step(step, action, patch):
    def on_step_end(self, arguments, state, *_, **__):
        if state.global_step == step:
            action()

    patch.setattr(loop._Report, "on_step_end", on_step_end)


def test_training_gives_the_weights_of_one_process_and_resumes_with_any_number(capsys):
    mt5, chat = tiny_mt5(Path("mt5")), tiny_qwen2(Path("chat"))
    lora = {"kind": "causal", "lora_rank": 2, "accumulation": 2, "dropout": True, "epochs": 12 / 13}
    whole, adapter = tune(mt5, "whole"), tune(chat, "adapter", **lora)
    summed = {"batch_size": 1, "accumulation": 4}
    accumulated = tune(mt5, "accumulated", **summed)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        after_step(3, lambda: 1 / 0, patch)
        tune(mt5, "relay")

    with api.team(2):
        assert_alike(tune(mt5, "copied"), whole)
        assert_alike(tune(mt5, "sharded", fsdp=True, activation_checkpointing=True, **summed), accumulated)
        assert_alike(tune(chat, "adapters", **lora), adapter)
        (other,) = psutil.Process().children()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(ToolkitError, match="A worker stopped"):
            after_step(5, lambda: other.send_signal(signal.SIGKILL), patch)
            tune(mt5, "relay", fsdp=True)

    assert_alike(tune(mt5, "relay"), whole)
    notes = capsys.readouterr().err
    assert "Resuming the relay at step 2 of 7" in notes and "Resuming the relay at step 4 of 7" in notes


def test_scores_are_those_of_one_process(oracle, monkeypatch, tmp_path):
    Path("light.toml").write_text(
        f'extends = "pan24"\n[sta]\nmodel = "{oracle}/sta"\n[sim]\nmodel = "{oracle}/labse"'
    )
    folder = api.run("duplicate", split="sample", limit=1)
    monkeypatch.setattr("evaluation.metrics.Model.chunk_size", lambda *_: 4)
    alone = evaluation.score(folder, protocol="light.toml")
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path / "empty"))
    with api.team(2):
        shared_out = evaluation.score(folder, protocol="light.toml", force=True)
    assert shared_out.signature == alone.signature
    for lang, figures in alone.languages.items():
        assert shared_out.languages[lang].model_dump() == pytest.approx(figures.model_dump(), abs=1e-6)
