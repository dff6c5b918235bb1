import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from toolkit.base.files import ROOT


def imported_packages(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_library_that_the_product_imports_is_declared():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project, own = settings["project"], settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    extras = [group for name, group in project["optional-dependencies"].items() if name != "dev"]
    lines = [line for group in (project["dependencies"], *extras) for line in group]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    provided = {
        package
        for package, distributions in packages_distributions().items()
        if declared & set(map(canonicalize_name, distributions))
    }
    files = [file for package in own for file in (ROOT / package).rglob("*.py")]
    imported = {package for file in files for package in imported_packages(file)}
    imported.discard("evaluate")  # only that library loads the module that imports it
    assert imported - provided - {*own, *sys.stdlib_module_names} == set()
