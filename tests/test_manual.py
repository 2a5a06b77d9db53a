"""The code in the README, the manual and the examples runs.

Training is cut to one step, so this checks the calls and not the figures that they print.
"""

import ast
import re
import runpy
from pathlib import Path

import joblib
import matplotlib
import pytest
from made_up_texts import save_tiny_model

from sklearn_icl._support.texts import encoder
from sklearn_icl._training.plan import Settings

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if PYTHON_BLOCK.search(page.read_text(encoding="utf-8"))
]
matplotlib.use("agg")


@pytest.fixture(autouse=True)
def brief_training(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Settings, "steps", lambda *_: 1)
    with joblib.parallel_config(backend="sequential"):
        yield


@pytest.mark.parametrize(
    "page", [pytest.param(PAGES[0], marks=pytest.mark.slow), *PAGES[1:]], ids=lambda page: page.name
)
def test_a_pages_code_runs(page, monkeypatch, tmp_path):
    if "texts" in page.read_text(encoding="utf-8"):
        monkeypatch.setattr(encoder, "DEFAULT_ENCODER", (save_tiny_model(tmp_path / "tiny"), None))
    namespace = {"__name__": "manual"}
    for block in PYTHON_BLOCK.findall(page.read_text(encoding="utf-8")):
        exec(compile(block, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_block_has_its_own_imports(page):
    earlier = set()
    for block in PYTHON_BLOCK.findall(page.read_text(encoding="utf-8")):
        nodes = list(ast.walk(ast.parse(block)))
        imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
        used = {node.id for node in nodes if isinstance(node, ast.Name)}
        assert used & earlier <= imported, block
        earlier |= imported


@pytest.mark.parametrize(
    "name",
    [
        "attention_maps",
        "diagnostics",
        "digits_episodes",
        "digits_from_few_labels",
        "few_shot_table",
        "group_history",
        "induction_head",
        "labelling_loop",
        "months_ahead",
        "narrowing_interval",
    ],
)
@pytest.mark.slow
def test_an_example_saves_its_picture(name):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert Path(f"output/{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_example_that_routes_sentences_runs(default_encoder, capsys):
    runpy.run_path(str(ROOT / "examples" / "route_sentences.py"), run_name="__main__")
    assert float(re.search(r"unknown intents: (\S+)", capsys.readouterr().out)[1]) > 0.75


def test_the_example_of_an_own_network_runs_and_is_short(capsys):
    path = ROOT / "examples" / "own_network.py"
    runpy.run_path(str(path), run_name="__main__")
    assert "KL risk" in capsys.readouterr().out
    assert len(path.read_text(encoding="utf-8").splitlines()) < 30


def test_the_map_of_the_paper_names_tests_that_exist():
    text = (ROOT / "docs" / "paper.md").read_text(encoding="utf-8")
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", text))
    assert named
    assert named <= set(re.findall(r"def (test_\w+)", source))
