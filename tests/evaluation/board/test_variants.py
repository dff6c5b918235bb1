from pathlib import Path

import numpy as np
import pytest

from tests.boards import by_name, forget_receipts, write_result

DEV = Path("submissions/dev")


def write_run(name, seed=0, quality=0.7, is_default_name=True, **settings):
    given = {"system": "mt0", "seed": seed, "default_name": name if is_default_name else None}
    given["provenance"] = {"trained_on": [{"source": "pairs.tsv", "rows": {"en": 90 + seed}}]}
    settings = {"model": "org/base", "decoding": {"beams": 1}} | settings
    write_result(DEV / name, quality, noise=seed, languages=["en", "ru"], settings=settings, **given)


def test_seeds_are_folded_into_one_entry_with_mean_and_standard_deviation(boards, toolkit):
    for seed in range(3):
        write_run(f"mt0-seed{seed}", seed, 0.5 + seed / 10)
    alone = [boards(DEV / f"mt0-seed{seed}")[0]["entries"][0]["figures"]["j"] for seed in range(3)]
    (entry,) = boards()[0]["entries"]
    assert (entry["name"], entry["seeds"]) == ("mt0", [0, 1, 2])
    for column, figure in entry["figures"]["j"].items():
        values = [figures[column]["value"] for figures in alone]
        assert (figure["value"], figure["sd"]) == pytest.approx((np.mean(values), np.std(values, ddof=1)))
        assert figure["low"] < figure["value"] < figure["high"]
    mean = entry["figures"]["j"]["Mean"]
    assert (
        rf"{mean['value']:.3f} $\pm$ {mean['sd']:.3f}" in toolkit("leaderboard", "--format", "latex").stdout
    )


def test_entries_are_labelled_by_the_settings_that_differ(boards):
    for seed in range(2):
        write_run(f"mt0-1f2e3d-seed{seed}", seed)
        write_run(f"mt0-7a110b-seed{seed}", seed, decoding={"beams": 4})
    write_run("my-best", is_default_name=False, model="org/large")
    (board,) = boards("--baseline", "mt0-1f2e3d")
    assert by_name(board).keys() == {"mt0 beams=1", "mt0 beams=4", "my-best"}
    assert board["baseline"] == "mt0 beams=1"


def test_only_runs_that_differ_in_nothing_but_the_seed_are_folded(boards):
    write_run("pulled-seed3", 3)
    forget_receipts()
    write_run("mt0")
    write_run("mt0-seed1", 1)
    write_run("again", is_default_name=False)
    write_run("other-seed2", 2, is_default_name=False, model="org/large")
    seeds = {name: entry["seeds"] for name, entry in by_name(boards()[0]).items()}
    assert seeds == {"mt0": [0, 1], "again": [0], "other-seed2": [2], "pulled-seed3": [3]}


def test_seeds_in_folders_that_the_user_named_go_by_what_the_names_share(boards):
    for seed in (1, 2):
        write_run(f"wide-run{seed}", seed, is_default_name=False)
    assert list(by_name(boards()[0])) == ["wide"]


def test_seeds_are_folded_only_if_their_models_were_trained_alike(boards):
    def write_trained(seed, trained_seed, **settings):
        trainings = [{"seed": trained_seed, "settings": settings | {"continued_from": f"w{trained_seed}"}}]
        write_result(DEV / f"mt0-seed{seed}", languages=["en"], system="mt0", seed=seed, trainings=trainings)

    write_trained(0, 0, lora_rank=0)
    write_trained(1, 1, lora_rank=0)
    write_trained(2, 2, lora_rank=8)
    (board,) = boards()
    assert sorted(entry["seeds"] for entry in board["entries"]) == [[0, 1], [2]]
    assert not any("same trained model" in note for note in board["notes"])
    write_trained(3, 0, lora_rank=0)
    assert any("seeds of mt0 ran the same trained model" in note for note in boards()[0]["notes"])
