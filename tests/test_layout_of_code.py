"""Imports point one way, a public name has one path, and only `nn` knows the networks."""

import ast
import inspect
import pickle
from collections import Counter
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest
from test_released import public_objects

import sklearn_icl
from sklearn_icl import nn

ORDER = """_version _core prompts metrics theory tasks nn _training _tables _support estimators
_grouped experiments _legacy _storage""".split()  # noqa: SIM905
SOURCE = Path(sklearn_icl.__file__).parent
PACKAGES = sorted(path.parent.name for path in SOURCE.glob("*/__init__.py"))
NETWORKS = {name for name in nn.__all__ if name.endswith(("Transformer", "MLP"))}


def nodes_of(package):
    for path in SOURCE.glob(f"{package}/**/*.py"):
        parent = ".".join(path.relative_to(SOURCE.parent).parts[:-1])
        yield from ((parent, node) for node in ast.walk(ast.parse(path.read_bytes())))


def imports_of(package):
    """Yield the importing package's full name, and the package of ours that it imports."""
    for parent, node in nodes_of(package):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), parent)
            parts = f"{module}.{node.names[0].name}".split(".")
            if parts[0] == "sklearn_icl":
                yield parent, parts[1]


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_only_earlier_ones(package):
    allowed = ORDER[: ORDER.index(package) + 1]
    assert not {each for each in imports_of(package) if each[1] not in allowed}


def test_no_files_import_each_other_in_a_circle():
    graph = {}
    for path in SOURCE.rglob("*.py"):
        *parents, name = path.relative_to(SOURCE.parent).with_suffix("").parts
        nodes = [x for x in ast.walk(ast.parse(path.read_bytes())) if isinstance(x, ast.ImportFrom)]
        graph[".".join([*parents, name])] = {
            resolve_name("." * node.level + (node.module or ""), ".".join(parents))
            for node in nodes
        }
    order = list(TopologicalSorter(graph).static_order())  # which raises an error at a circle
    assert order.index("sklearn_icl._core.files") < order.index("sklearn_icl._storage.models")


def test_no_two_classes_have_the_same_name():
    nodes = [node for package in {*PACKAGES} - {"_legacy"} for _, node in nodes_of(package)]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def names_in(node):
    return {getattr(node, field, None) for field in ("id", "attr", "name")}


@pytest.mark.parametrize("package", sorted({*PACKAGES} - {"nn", "_legacy"}))
def test_no_code_outside_nn_names_a_network(package):
    assert not [node for _, node in nodes_of(package) if names_in(node) & NETWORKS]


def test_the_search_for_networks_finds_each_where_it_is():
    found = set().union(*(names_in(node) for _, node in nodes_of("nn")))
    assert {"EvidenceTransformer", "PaperMLP"} <= NETWORKS <= found


def test_the_loop_never_looks_inside_a_batch():
    fields = {"features", "labels", "visible", "answers", "targets", "latest", "gap", "wait"}
    words = {getattr(n, "attr", getattr(n, "value", None)) for _, n in nodes_of("_training")}
    assert not words & fields


@pytest.mark.parametrize("package", [each for each in PACKAGES if not each.startswith("_")])
def test_a_public_package_offers_only_what_it_lists(package):
    module = import_module(f"sklearn_icl.{package}")
    # Opening an old pickle imports the modules that it names, which leaves them as attributes.
    objects = {name for name in dir(module) if not inspect.ismodule(getattr(module, name))}
    files = {each.stem for each in (SOURCE / package).glob("[a-z]*")}
    offered = {name for name in objects | files if not name.startswith("_")}
    assert offered == set(getattr(module, "__all__", []))


@pytest.mark.parametrize(("name", "value"), public_objects().items(), ids=public_objects())
def test_a_public_object_shows_its_source_and_a_class_pickles_without_its_module(name, value):
    assert value.__name__ in inspect.getsource(value)
    if inspect.isclass(value):
        assert b"sklearn_icl." not in pickle.dumps(value)
        assert pickle.loads(pickle.dumps(value)) is value
