"""The default networks learn rules that a context must first identify."""

import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import Callback

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier, truncated_kl
from sklearn_icl._legacy.frozen import StandardTransformer
from sklearn_icl.nn import EvidenceTransformer
from sklearn_icl.nn._standard.rules.table import RuleTable
from sklearn_icl.tasks import MarkovChainTasks, ParityTasks, RelevantFeatureTasks, ThresholdTasks


@pytest.mark.parametrize(
    "family",
    [
        RelevantFeatureTasks(6),
        ThresholdTasks(4),
        ParityTasks(4, n_relevant=3),
        MarkovChainTasks(),
    ],
    ids=lambda family: type(family).__name__,
)
@pytest.mark.slow
def test_a_short_fit_closes_most_of_the_gap_to_bayes(Classifier, family):
    ordered = isinstance(family, MarkovChainTasks)
    model = Classifier(width=16, max_steps=90, learning_rate=0.02, exchangeable=not ordered)
    model.set_params(random_state=0).fit(*family.sample(1000, 14, random_state=0))
    X, _ = family.sample(500, 14, random_state=1)
    truth = family.bayes_proba(X)
    guessing = truncated_kl(truth, np.full_like(truth, 1 / family.n_classes))
    assert truncated_kl(truth, model.predict_proba(X)) < 0.2 * guessing


def test_rules_are_conjunctions_and_parities_of_their_cuts():
    corners = torch.tensor([*itertools.product([-1.0, 1.0], repeat=3)])
    table = RuleTable(
        weights=5 * torch.eye(3)[:, None].expand(3, 4, 3),
        biases=torch.zeros(3, 4),
        used=torch.tensor([[1.0, 1, 1, 1], [0, 1, 1, 1], [0, 0, 1, 1]]),
        conjunction=torch.tensor([1.0, 0, 1, 0]),
    )
    a, b, c = (corners > 0).T
    expected = torch.stack([a, a == b, a & b & c, a ^ b ^ c], dim=1)
    assert_array_equal(table.answers(corners), torch.where(expected, 1.0, -1.0))


def test_the_search_finds_every_exclusive_or_before_any_training():
    X, y = ParityTasks(4).sample(400, 15, random_state=0)
    tokens = torch.tensor(X, dtype=torch.float32).view(400, 16, 6)
    tokens[np.arange(400), -1, 4 + y] = 1
    network = EvidenceTransformer(n_features=4, n_classes=2, n_context=15, epsilon=0.01, width=4)
    network.calibrate(tokens[..., :4].flatten(0, 1))
    network.choose_start(tokens[..., :4], tokens[..., 4:], torch.Generator().manual_seed(0))
    answers = []
    network.columns.rules.register_forward_hook(lambda *call: answers.append(call[2].sign()))
    network(torch.tensor(X))
    for a, b in itertools.combinations(range(4), 2):
        truth = (tokens[..., a] - 0.5).sign() * (tokens[..., b] - 0.5).sign()
        assert (answers[0] * truth[..., None]).mean((0, 1)).abs().max() > 0.9


class Targets(Callback):
    """Records how many targets each fit trains on, and whether any reads a later example."""

    def initialize(self):
        self.counts = getattr(self, "counts", [])
        return self

    def on_train_begin(self, net, X, **kwargs):
        inputs, _ = X.draw(0)
        later = torch.arange(inputs["visible"].shape[2]) >= inputs["targets"][0, :, None]
        assert not (inputs["visible"] * later).any()
        self.counts.append(len(later))


@pytest.mark.parametrize(("query_is_special", "counts"), [(False, [17]), (True, [17, 1, 1])])
def test_ordered_prompts_train_every_position_where_that_is_valid(query_is_special, counts):
    X, y = MarkovChainTasks(concentration=0.1).sample(1500, 16, random_state=0)
    model = ICLMLPClassifier(width=4, max_steps=80, exchangeable=False, symmetric_classes=True)
    model.set_params(skorch_callbacks=[targets := Targets()], random_state=0)
    model.fit(X, (y + query_is_special) % 3)
    assert targets.counts == counts


def test_the_first_generation_can_still_be_fitted_and_continued(prompts):
    model = ICLTransformerClassifier(architecture=StandardTransformer, max_steps=2, random_state=0)
    model.fit(*prompts).set_params(architecture="standard")
    assert type(model.partial_fit(*prompts).module_) is StandardTransformer
    assert type(model.fit(*prompts).module_) is EvidenceTransformer


@pytest.mark.parametrize("feature", [0.0, 1e30, "two values"])
def test_degenerate_features_still_give_probabilities(Classifier, prompts, feature):
    X, y = prompts
    X[:, ::5] = X[:, ::5] > 0.9 if feature == "two values" else feature
    proba = (
        Classifier(width=8, max_steps=10, n_context=5, random_state=0).fit(X, y).predict_proba(X)
    )
    assert_allclose(proba.sum(1), 1)
