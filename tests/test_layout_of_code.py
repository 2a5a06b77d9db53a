"""Imports point one way, and the public classes can be read."""

import ast
import inspect
from pathlib import Path

import pytest
from test_released import public_objects

import sklearn_icl

ORDER = "storage prompts metrics theory tasks nn _training estimators _tables few_shot experiments"
PACKAGES = ORDER.split()
SOURCE = Path(sklearn_icl.__file__).parent


@pytest.mark.parametrize("package", [path.parent.name for path in SOURCE.glob("*/__init__.py")])
def test_a_package_imports_only_earlier_ones_and_through_their_init(package):
    nodes = [
        n for path in SOURCE.glob(f"{package}/*.py") for n in ast.walk(ast.parse(path.read_bytes()))
    ]
    imported = {node.module for node in nodes if getattr(node, "level", 0) == 2}
    helpers = {path.stem for path in SOURCE.glob("_*.py")}
    assert imported - helpers <= set(PACKAGES[: PACKAGES.index(package)])


def test_every_public_object_shows_its_source():
    for value in public_objects().values():
        assert value.__name__ in inspect.getsource(value)
