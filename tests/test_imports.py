"""The package imports lazily, and the pretrained classifier needs no torch."""

import subprocess
import sys
from pathlib import Path

import pytest

import sklearn_icl

STORED = Path(__file__).with_name("stored")

WITHOUT_TORCH = """
import pickle, sys
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn_icl import InContextClassifier, load, make_truncated_kl_scorer, save
from sklearn_icl.experiments import reliability

X, y = load_digits(return_X_y=True)
classifier = InContextClassifier(other=-1).fit(X[:30], y[:30], X_unlabeled=X[30:90])
classifier.partial_fit(X[90:92], y[90:92]).explain(X[classifier.suggest(X[100:200], 2)])
save(classifier, "file")
stored = Path(sys.argv[1]) / "more_of_format_4"
for each in (
    load("file"),
    pickle.loads(pickle.dumps(classifier)),
    load(stored / "in_context_digits.safetensors"),
    pickle.loads((stored / "in_context_digits.pickle").read_bytes()),
):
    each.predict_proba(X[:5])
cross_val_score(InContextClassifier(), X[:60], y[:60], cv=2, scoring=make_truncated_kl_scorer())
reliability(classifier, X[:50], y[:50])
print(sorted({"torch", "skorch"} & sys.modules.keys()))
"""


def run(code, *arguments, folder=None):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, cwd=folder).stdout


def test_the_pretrained_classifier_works_without_importing_torch(tmp_path):
    assert run(WITHOUT_TORCH, STORED, folder=tmp_path).strip() == "[]"


@pytest.mark.slow
@pytest.mark.parametrize(
    "file",
    [
        "format_1/few_shot_mlp.pickle",
        "format_3/in_context.pickle",
        "more_of_format_4/mlp_from_1.safetensors",
        "format_5/in_context_with_metric.safetensors",
        "format_5/objects/display.pickle",
        "format_5/objects/EpisodeTasks.pickle",
    ],
)
def test_a_new_process_finds_the_classes_that_a_file_names(file):
    opened = "sklearn_icl.load(sys.argv[1])"
    if file.endswith("pickle"):
        opened = "pickle.load(open(sys.argv[1], 'rb'))"
    code = f"import pickle, sys, sklearn_icl; print(type({opened}).__module__)"
    assert run(code, STORED / file).startswith("sklearn_icl.")


def test_completion_offers_every_public_name():
    assert {*sklearn_icl.__all__, "nn"} <= set(dir(sklearn_icl))
    assert "nn" not in sklearn_icl.__all__  # a star import would hide torch's
    with pytest.raises(AttributeError, match="Nothing"):
        sklearn_icl.Nothing  # noqa: B018


@pytest.mark.slow
def test_a_type_checker_sees_the_lazy_names(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        "from sklearn_icl import ICLMLPClassifier\n"
        "from sklearn_icl.tasks import ParityTasks\n"
        "ICLMLPClassifier(width='wide', max_steps='many')\n"
        "ParityTasks(n_features='two')\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", str(program)]
    found = subprocess.run(command, capture_output=True, text=True, cwd=STORED.parents[1]).stdout
    assert found.count("[arg-type]") == 3, found
