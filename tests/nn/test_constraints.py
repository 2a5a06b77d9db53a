"""Training inside the paper's classes, and the report of which class a model is in."""

import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Callback, EarlyStopping

from sklearn_icl import (
    ICLMLPClassifier,
    ICLTransformerClassifier,
    PaperConstraints,
    architecture_report,
    truncated_kl,
)
from sklearn_icl.tasks import HolderTasks


def count_nonzero(module, in_head):
    weights = module.state_dict().items()
    return sum(int((w != 0).sum()) for name, w in weights if name.startswith("head.") == in_head)


def test_bounds_hold_throughout_training_and_spare_w0(prompts):
    largest = []

    class Record(Callback):
        def on_epoch_end(self, net, **kwargs):
            head = net.module_.head.requires_grad_(False)
            largest.append([float(w.abs().max()) for w in (*head.weights, *head.shifts)])
            head.requires_grad_(True)

    constraints = PaperConstraints(weight_bound=0.125)
    model = ICLMLPClassifier(
        architecture="paper", constraints=constraints, max_steps=50, random_state=0
    )
    model.set_params(skorch_callbacks=[Record()]).fit(*prompts)
    assert np.min(largest, axis=0)[0] > 0.125
    assert np.max(largest, axis=0)[1:].max() == 0.125
    assert architecture_report(model, prompts[0]).max_weight == 0.125


@pytest.mark.slow
def test_a_sparse_model_still_learns(Classifier):
    tasks, is_mlp = HolderTasks(beta=2), Classifier is ICLMLPClassifier
    constraints = PaperConstraints(max_nonzero=40, max_transformer_nonzero=None if is_mlp else 30)
    model = Classifier(architecture="paper", constraints=constraints, max_steps=600, random_state=0)
    X, y = tasks.sample(8000, 1, random_state=0)
    model.fit(X, y)
    assert count_nonzero(model.module_, in_head=True) <= 40
    assert count_nonzero(model.module_, in_head=False) <= 30
    truth = tasks.bayes_proba(X)
    constant = truncated_kl(truth, np.tile(truth.mean(0), (len(X), 1)))
    assert truncated_kl(truth, model.predict_proba(X)) < constant / 2


def test_limits_hold_after_an_early_stop_and_after_partial_fit(prompts):
    model = ICLMLPClassifier(architecture="paper", constraints=PaperConstraints(max_nonzero=30))
    stop = EarlyStopping(patience=1, threshold=0.9, load_best=True)
    model.set_params(skorch_callbacks=[stop], random_state=0).fit(*prompts)
    assert len(model.history_) == 2
    assert count_nonzero(model.module_, in_head=True) <= 30
    model.set_params(skorch_callbacks=None).partial_fit(*prompts)
    assert count_nonzero(model.module_, in_head=True) <= 30


def test_the_transformers_report(prompts):
    constraints = PaperConstraints(
        max_nonzero=25, max_transformer_nonzero=90, output_bound=0.1, head_depth=2, head_width=6
    )
    model = ICLTransformerClassifier(
        architecture="paper", width=7, depth=3, n_heads=2, max_steps=20
    )
    model.set_params(constraints=constraints, attention_gradient="softmax", random_state=0).fit(
        *prompts
    )
    report = architecture_report(model, prompts[0])
    assert (report.M, report.H, report.D, report.W1, report.L, report.W) == (3, 2, 5, 7, 2, 6)
    assert report.S == count_nonzero(model.module_, in_head=True) <= 25
    assert report.S1 == count_nonzero(model.module_, in_head=False) <= 90
    assert pytest.approx(0.1) == report.B1
    far_away = torch.linspace(-50, 50, 300).view(10, 6, 5)
    assert model.module_.encode(far_away).norm(dim=1).max() <= 0.1 + 1e-7


def test_lipschitz_ratios_of_known_maps(prompts):
    model = ICLTransformerClassifier(architecture="paper", max_steps=1, random_state=0).fit(
        *prompts
    )
    module = model.module_.requires_grad_(False)
    for parameter in module.parameters():
        parameter.zero_()
    module.A_out[0, 0], module.b_out[0] = 2, 1  # phi is twice the query's first feature, plus 1
    module.head.weights[0][0, 0], module.head.weights[1][0, 0] = 6, 0.5
    X = np.tile(prompts[0][0], (5, 1))
    X[:, 25] = np.linspace(0, 1, 5)
    report = architecture_report(model, X)
    assert (report.gamma, report.L1, report.B1, report.S, report.S1) == pytest.approx(
        (2, 3, 3, 2, 2)
    )


def test_a_search_sets_constraints(prompts):
    model = ICLMLPClassifier(architecture="paper", constraints=PaperConstraints(), max_steps=10)
    search = GridSearchCV(
        model.set_params(random_state=0), {"constraints__max_nonzero": [20, 40]}, cv=2
    )
    best = search.fit(*prompts).best_estimator_
    assert count_nonzero(best.module_, True) <= search.best_params_["constraints__max_nonzero"]


@pytest.mark.parametrize(
    ("architecture", "limits", "message"),
    [
        ("standard", {}, "architecture='paper'"),
        ("paper", {"max_nonzero": 0}, "constraints.max_nonzero"),
        ("paper", {"output_bound": 1}, "transformer only"),
    ],
)
def test_bad_constraints(prompts, architecture, limits, message):
    with pytest.raises(ValueError, match=message):
        ICLMLPClassifier(architecture=architecture, constraints=PaperConstraints(**limits)).fit(
            *prompts
        )


def test_the_reported_width_counts_the_input(prompts):
    model = ICLMLPClassifier(architecture="paper", width=8, max_steps=1).fit(*prompts)
    assert architecture_report(model, prompts[0]).W == 30
