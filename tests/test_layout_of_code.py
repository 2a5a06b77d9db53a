"""Imports point one way, only `nn` knows the networks, and the public classes can be read."""

import ast
import inspect
from pathlib import Path

import pytest
from sklearn_icl.storage import NETWORKS
from test_released import public_objects

import sklearn_icl

ORDER = "storage prompts metrics theory tasks nn _training estimators _tables few_shot experiments"
PACKAGES = ORDER.split()
SOURCE = Path(sklearn_icl.__file__).parent
FOUND = sorted(path.parent.name for path in SOURCE.glob("*/__init__.py"))


def nodes_of(package):
    for path in SOURCE.glob(f"{package}/**/*.py"):
        depth = len(path.relative_to(SOURCE).parts)
        yield from ((depth, node) for node in ast.walk(ast.parse(path.read_bytes())))


@pytest.mark.parametrize("package", FOUND)
def test_a_package_imports_only_earlier_ones_and_through_their_init(package):
    imported = {n.module for depth, n in nodes_of(package) if getattr(n, "level", 0) == depth}
    helpers = {path.stem for path in SOURCE.glob("_*.py")}
    assert imported - helpers <= set(PACKAGES[: PACKAGES.index(package)])


@pytest.mark.parametrize("package", [each for each in FOUND if each != "nn"])
def test_no_code_outside_nn_asks_which_network_it_has(package):
    """It neither names a network of `nn`, nor tests an object for any network's class."""
    of_nn = {
        name for name, each in NETWORKS.items() if each.__module__.startswith("sklearn_icl.nn")
    }
    bases = {"Network", "PromptNetwork"}
    for _, node in nodes_of(package):
        assert getattr(node, "id", getattr(node, "attr", None)) not in of_nn - bases
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
            assert not {getattr(each, "id", None) for each in ast.walk(node.args[1])} & {*NETWORKS}


def test_the_loop_never_looks_inside_a_batch():
    fields = {"features", "labels", "visible", "answers", "targets", "latest", "gap", "wait"}
    words = {getattr(n, "attr", getattr(n, "value", None)) for _, n in nodes_of("_training")}
    assert not words & fields


def test_every_public_object_shows_its_source():
    for value in public_objects().values():
        assert value.__name__ in inspect.getsource(value)
