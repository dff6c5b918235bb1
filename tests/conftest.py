import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from tests.toy import build_mirror
from toolkit.cli import cli

SHARED = Path(__file__).parent.parent.parent / "shared"

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working directory and cache, and no data mirror unless it asks for one."""
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TOOLKIT_DATA", str(tmp_path / "no-mirror"))


@pytest.fixture(scope="session")
def shared():
    """The reference material, which is not part of the repository."""
    folder = Path(os.environ.get("TOOLKIT_REFERENCE", SHARED))
    if not folder.is_dir():
        pytest.skip("needs the reference material: set TOOLKIT_REFERENCE")
    return folder


@pytest.fixture
def mirror(isolated, shared, monkeypatch):
    """The real data sets."""
    monkeypatch.setenv("TOOLKIT_DATA", str(shared / "hub"))
    return shared / "hub"


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    """A folder for `TOOLKIT_DATA` with model-written data sets. Fixtures of a wider scope set it themselves."""
    return build_mirror(tmp_path_factory.mktemp("toy-data"))


@pytest.fixture
def toy_mirror(isolated, toy_data, monkeypatch):
    """Data sets that every clone has. Prefer them to `mirror` wherever the real texts do not matter."""
    monkeypatch.setenv("TOOLKIT_DATA", str(toy_data))
    return toy_data


@pytest.fixture(scope="session")
def oracle():
    """Tiny scoring models, rows, and the reference libraries' values for them. See peers/make_oracle.py."""
    return Path(__file__).parent / "oracle"


@pytest.fixture
def released(isolated):
    """Fill the working directory with the results and trained models that commit 892a450 stored."""
    code = shutil.ignore_patterns("*.py", "__pycache__")
    return shutil.copytree(Path(__file__).parent / "released", Path.cwd(), ignore=code, dirs_exist_ok=True)


@pytest.fixture
def toolkit():
    """Call the command line in this process, and check its exit status."""

    def call(*arguments, fails=False, stdin=None):
        result = CliRunner().invoke(cli, [str(a) for a in arguments], input=stdin, catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return call
