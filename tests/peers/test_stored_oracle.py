"""The values that every clone's tests rely on are those of the reference libraries."""

import json
import os
import subprocess

import pandas as pd

from toolkit.base.files import ROOT


def test_the_reference_libraries_give_the_stored_values(oracle, tmp_path):
    command = [os.environ["PEER_PYTHON"], "-m", "tests.peers.official_values", oracle, tmp_path / "out.json"]
    subprocess.run(command, cwd=ROOT, check=True)
    stored = pd.read_csv(oracle / "expected.tsv", sep="\t", keep_default_na=False)
    found = pd.DataFrame(json.loads((tmp_path / "out.json").read_text()), columns=stored.columns)
    pd.testing.assert_frame_equal(found, stored, atol=1e-5, rtol=0)
