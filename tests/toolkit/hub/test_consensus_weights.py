import shutil

import pytest

from toolkit import load_system, runner


@pytest.fixture(scope="module")
def trained(tmp_path_factory, shared):
    """Weights for a member of the user's own, fitted before the stand-in hides LaBSE."""
    home = tmp_path_factory.mktemp("private-home")
    shutil.copytree(load_system("duplicate").origin.folder, home / "mine")
    settings = {"members": [{"system": "delete"}, {"system": str(home / "mine")}], "fit_rows": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLKIT_CACHE", str(home / "cache"))
        patch.setenv("TOOLKIT_DATA", str(shared / "hub"))
        system = load_system("consensus", "small", settings)
        return runner.train(system), settings, system.fitted[0]


def test_the_weights_travel_without_their_members_paths(toolkit, trained):
    folder, settings, weights = trained
    toolkit("push", folder, "me/weights")
    toolkit("pull", "me/weights")
    pulled = load_system("consensus", "small", settings)
    assert pulled.trained_dir != folder and len(weights) == 9 and pulled.fitted[0] == weights
    assert not any("private-home" in file.read_text() for file in pulled.trained_dir.rglob("*.json"))
