"""Every oracle against brute force and against the labels that its family samples."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import invwishart, norm

from sklearn_icl import make_prompts, split_prompts
from sklearn_icl.tasks import (
    BurstyClusterTasks,
    CovarianceTasks,
    DirichletHistogramTasks,
    FinitePoolTasks,
    GaussianMixtureTasks,
    HiddenMarkovTasks,
    HolderMixtureTasks,
    HolderTasks,
    MarkovChainTasks,
    ModularTasks,
    ParityTasks,
    RandomNetworkTasks,
    RelevantFeatureTasks,
    TaskFamily,
    ThresholdTasks,
)
from sklearn_icl.theory import estimate_alpha


class Thresholds(TaskFamily):
    """A user's family: the label says whether the feature is above the task's threshold."""

    n_features, n_classes = 1, 2

    def draw_tasks(self, n_tasks, rng):
        return rng.random(n_tasks)

    def draw_examples(self, tasks, n_examples, rng):
        x = rng.random((len(tasks), n_examples, 1))
        return x, (x[..., 0] > tasks[:, None]).astype(int)

    def log_joint(self, tasks, features):
        above = features > tasks
        return np.where(np.stack([~above, above], axis=2), 0.0, -np.inf)


SMALL_BURSTY = BurstyClusterTasks(2, 3, n_clusters=6, burstiness=2, noise=0.8)
GAUSSIANS = [
    GaussianMixtureTasks(2, 3),
    GaussianMixtureTasks(1, 2, separation=2, class_prior=[0.8, 0.2]),
    GaussianMixtureTasks(1, 3, class_prior=[0.5, 0.3, 0.2], prior_concentration=0.5),
    GaussianMixtureTasks(6, 2, n_informative=1, separation=1.5),
]
TASK_CHOSEN = [
    RelevantFeatureTasks(2, 2, share=0.4, noise=0.6),
    CovarianceTasks(2, 2, separation=1, extra_freedom=2),
    ThresholdTasks(3, margin=0.1, flip=0.1),
    ParityTasks(4, n_relevant=3, flip=0.1),
]
FAMILIES = [
    *GAUSSIANS,
    *TASK_CHOSEN,
    MarkovChainTasks(),
    ModularTasks(2, 3, flip=0.2),
    RandomNetworkTasks(2, 3, n_networks=20),
    HiddenMarkovTasks(n_models=3),
    DirichletHistogramTasks(),
    FinitePoolTasks(GAUSSIANS[2], 5),
    FinitePoolTasks(DirichletHistogramTasks(), 5),
    FinitePoolTasks(Thresholds(), 20),
    HolderTasks(beta=0.5, alpha=0.5, n_classes=3),
    HolderMixtureTasks(beta=0.75),
    HolderMixtureTasks(4, 3, intrinsic_dimension=2, n_rules=2),
    *(replace(SMALL_BURSTY, mode=mode) for mode in ("train", "new_clusters", "swapped_labels")),
    replace(SMALL_BURSTY, bursty_share=0.3, zipf_exponent=1.5),
    replace(SMALL_BURSTY, mode="in_weights", zipf_exponent=1),
]


@pytest.mark.parametrize("n_context", [0, 5])
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: type(family).__name__)
@pytest.mark.slow
def test_sampled_labels_are_calibrated(family, n_context):
    X, y = family.sample(30_000, n_context, random_state=1)
    assert 0 <= X.min() <= X.max() <= 1
    proba = family.bayes_proba(X)
    for k in range(family.n_classes):
        p, hit = proba[:, k], y == k
        # Residuals must be unrelated to the prediction, and to anything else in the prompt.
        probes = np.c_[np.floor(p * 5)[:, None] == np.arange(5), X]
        errors, variances = (hit - p) @ probes, (p * (1 - p)) @ probes**2
        assert (np.abs(errors) <= 4.5 * np.sqrt(variances) + 1e-6).all()


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: type(family).__name__)
def test_padding_flattening_and_seeds(family):
    X, y = family.sample(50, 3, random_state=0)
    assert_array_equal(family.sample(50, 3, random_state=0)[1], y)
    tokens = X.reshape(50, 4, -1)
    padded = np.insert(tokens, [0, 2, 3], 0, axis=1).reshape(50, -1)
    assert_allclose(family.bayes_proba(padded), family.bayes_proba(X))
    assert_allclose(
        family.bayes_proba(tokens.swapaxes(1, 2).reshape(50, -1)), family.bayes_proba(X)
    )


def average_over_tasks(joint, labels):
    """Bayes' rule from P(x_i, y_i = k | task), of shape (tasks, N + 1, K)."""
    mixed = joint[:, np.arange(len(labels)), labels].prod(1) @ joint[:, -1]
    return mixed / mixed.sum()


@pytest.mark.parametrize("family", GAUSSIANS)
def test_gaussian_oracle_by_monte_carlo(family):
    rng, p, k, n = np.random.default_rng(0), family.n_features, family.n_classes, 100_000
    basis = np.eye(p)
    if family.n_informative:
        basis = np.cos(np.pi * (np.arange(p)[:, None] + 0.5) / p)
        basis /= np.linalg.norm(basis)
    means = family.separation * rng.normal(size=(n, 1, k, basis.shape[1])) @ basis.T
    prior = np.array(family.class_prior or [1 / k] * k)
    if family.prior_concentration:
        prior = rng.dirichlet(family.prior_concentration * k * prior, (n, 1))
    X, _ = family.sample(4, 2, random_state=0)
    for row, expected in zip(X.reshape(4, 3, -1), family.bayes_proba(X), strict=True):
        x = norm.ppf(row[:, :p]) * np.sqrt(1 + means.var((0, 1, 2)))
        joint = prior * np.exp(-((x[:, None] - means) ** 2).sum(3) / 2)
        assert_allclose(average_over_tasks(joint, row[:-1, p:].argmax(1)), expected, atol=0.02)


@pytest.mark.parametrize("k", [4, 5])
def test_modular_oracle_by_enumeration(k):
    family = ModularTasks(2, k, flip=0.1)
    X, _ = family.sample(6, 3, random_state=0)
    for row, expected in zip(X.reshape(6, 4, -1), family.bayes_proba(X), strict=True):
        digits, joint = np.rint(row[:, :2] * (k - 1)).astype(int), []
        for a, b in itertools.product(range(k), repeat=2):
            answers = [(a * u + b * v) % k for u, v in digits]
            joint.append([[0.9 if c == y else 0.1 / (k - 1) for c in range(k)] for y in answers])
        assert_allclose(average_over_tasks(np.array(joint), row[:-1, 2:].argmax(1)), expected)
    assert_allclose(family.bayes_proba(X.astype(np.float32)), family.bayes_proba(X))


def test_modular_tasks_refuse_what_they_cannot_explain():
    with pytest.raises(ValueError, match=r"Row 0 .* multiples of 1 / 2"):
        ModularTasks(1, 3).bayes_proba([[0.4, 0, 0, 1, 1.0, 0, 0, 0]])
    with pytest.raises(ValueError, match="more than 65,536 tasks"):
        ModularTasks(7, 5)


def test_network_oracle_by_enumeration():
    family = RandomNetworkTasks(2, 3, n_units=2, n_networks=5)
    networks = np.unique(family.draw_tasks(200, np.random.default_rng(0)), axis=0)
    assert len(networks) == 5

    def proba(network, x):
        odds = np.exp(sum(np.tanh(unit[:2] @ (x - 0.5) + unit[2]) * unit[3:] for unit in network))
        return odds / odds.sum()

    X, _ = family.sample(6, 3, random_state=0)
    for row, expected in zip(X.reshape(6, 4, -1), family.bayes_proba(X), strict=True):
        joint = np.array([[proba(network, x) for x in row[:, :2]] for network in networks])
        assert_allclose(average_over_tasks(joint, row[:-1, 2:].argmax(1)), expected)


def test_hidden_markov_oracle_by_summing_over_every_path():
    family = HiddenMarkovTasks(1, 2, n_states=3, n_models=4, concentration=0.6)
    models = np.unique(family.draw_tasks(200, np.random.default_rng(0)), axis=0)
    assert len(models) == 4
    X, _ = family.sample(6, 4, random_state=0)
    for row, expected in zip(X.reshape(6, 5, 3), family.bayes_proba(X), strict=True):
        labels, total = row[:-1, 1:].argmax(1), 0
        for model, path in itertools.product(models, itertools.product(range(3), repeat=5)):
            moves, emissions = model[path[:-1], path[1:]], model[path[:-1], 3 + labels]
            total += moves.prod() * emissions.prod() * model[path[-1], 3:]
        assert_allclose(total / total.sum(), expected)


def test_a_long_hidden_markov_prompt_does_not_underflow():
    family = HiddenMarkovTasks()
    assert_allclose(family.bayes_proba(family.sample(2, 3000, random_state=0)[0]).sum(1), 1)


def test_histogram_oracle_by_monte_carlo():
    family = DirichletHistogramTasks(1, 3, n_bins=3, concentration=0.7)
    tables = np.random.default_rng(0).dirichlet([0.7] * 3, (100_000, 3))
    X, _ = family.sample(6, 4, random_state=0)
    for row, expected in zip(X.reshape(6, 5, 4), family.bayes_proba(X), strict=True):
        joint = tables[:, np.digitize(row[:, 0], [1 / 3, 2 / 3])]
        assert_allclose(average_over_tasks(joint, row[:-1, 1:].argmax(1)), expected, atol=0.01)


def test_relevance_oracle_by_monte_carlo():
    family, rng = RelevantFeatureTasks(2, 3, share=0.4, noise=0.6), np.random.default_rng(0)
    relevant = rng.random((200_000, 1, 1, 2)) < 0.4
    means = relevant * rng.normal(0, 0.8, (200_000, 1, 3, 2))
    X, _ = family.sample(4, 3, random_state=0)
    for row, expected in zip(X.reshape(4, 4, 5), family.bayes_proba(X), strict=True):
        joint = norm.pdf(norm.ppf(row[:, None, :2]), means, np.where(relevant, 0.6, 1)).prod(3)
        assert_allclose(average_over_tasks(joint, row[:-1, 2:].argmax(1)), expected, atol=0.01)


def test_covariance_oracle_by_monte_carlo():
    family, n = CovarianceTasks(2, 2, separation=0.8, extra_freedom=4), 400_000
    covariances = invwishart(6, np.eye(2)).rvs(n, random_state=0)
    roots = np.linalg.cholesky(covariances)
    means = 0.8 * np.random.default_rng(0).normal(size=(n, 2, 2)) @ roots.swapaxes(1, 2)
    precisions, heights = np.linalg.inv(covariances), np.linalg.det(covariances) ** -0.5
    X, _ = family.sample(4, 2, random_state=0)
    for row, expected in zip(X.reshape(4, 3, 4), family.bayes_proba(X), strict=True):
        errors = np.tan(np.pi * (row[:, None, :2] - 0.5)) - means[:, None]
        squares = (errors @ precisions[:, None] * errors).sum(3)
        joint = heights[:, None, None] * np.exp(-squares / 2)
        assert_allclose(average_over_tasks(joint, row[:-1, 2:].argmax(1)), expected, atol=0.02)


@pytest.mark.parametrize(
    ("family", "rules"),
    [
        (
            ThresholdTasks(3, margin=0.1, flip=0.1),
            lambda x: [x[:, j] > cut for j in range(3) for cut in np.linspace(0.1, 0.9, 2000)],
        ),
        (
            ParityTasks(3, flip=0.1),
            lambda x: [(x[:, a] > 0.5) != (x[:, b] > 0.5) for a, b in [(0, 1), (0, 2), (1, 2)]],
        ),
    ],
)
def test_rule_oracles_by_enumeration(family, rules):
    X, _ = family.sample(6, 5, random_state=0)
    for row, expected in zip(X.reshape(6, 6, 5), family.bayes_proba(X), strict=True):
        one = np.where(rules(row[:, :3]), 0.9, 0.1)
        joint = np.stack([np.r_[1 - one, one], np.r_[one, 1 - one]], axis=2)
        assert_allclose(average_over_tasks(joint, row[:-1, 3:].argmax(1)), expected, atol=0.002)


def test_a_long_context_does_not_overflow_a_rule_oracle():
    family = ParityTasks(flip=0.01)
    proba = family.bayes_proba(family.sample(3, 1000, random_state=0)[0])
    assert_allclose(np.sort(proba), [[0.01, 0.99]] * 3)


def test_markov_oracle_by_monte_carlo():
    family = MarkovChainTasks(concentration=0.7)
    matrices = np.random.default_rng(0).dirichlet([0.7] * 3, (200_000, 3))
    X, _ = family.sample(6, 6, random_state=0)
    for row, expected in zip(X.reshape(6, 7, 4), family.bayes_proba(X), strict=True):
        chain = row[:-1, 1:].argmax(1)
        mixed = matrices[:, chain[:-1], chain[1:]].prod(1) @ matrices[:, chain[-1]]
        assert_allclose(mixed / mixed.sum(), expected, atol=0.01)


@pytest.mark.parametrize("mode", ["train", "new_clusters", "swapped_labels"])
def test_bursty_oracle_by_enumeration(mode):
    family = replace(SMALL_BURSTY, mode=mode)
    X, _ = family.sample(5, 3, random_state=0)
    fresh = np.random.default_rng(0).normal(size=(400, 2))
    for row, expected in zip(X.reshape(5, 4, 5), family.bayes_proba(X), strict=True):
        x, labels = norm.ppf(row[:, :2]) * np.sqrt(1.64), row[:3, 2:].argmax(1)
        centres = fresh if mode == "new_clusters" else family.centres
        density = norm.pdf(x[:, None], centres, 0.8).prod(2)
        options = [
            [
                c
                for c in range(len(centres))
                if mode == "new_clusters" or (c % 3 == k) == (mode == "train")
            ]
            for k in np.unique(labels)
        ]
        pairs = np.array(list(itertools.product(*options)))
        cluster_of = pairs[:, np.unique(labels, return_inverse=True)[1]]
        context = density[np.arange(3), cluster_of].prod(1)
        mixed = np.bincount(labels, context @ density[3, cluster_of], minlength=3)
        assert_allclose(
            mixed / mixed.sum(), expected, atol=0.04 if mode == "new_clusters" else 1e-9
        )


def chances_of_clusters(family, n_context):
    """Spell the documented draw out: the chance of each sequence of clusters, the query's last."""
    weights = 1 / np.arange(1, 7) ** family.zipf_exponent
    weights /= weights.sum()
    independent, bursty = np.zeros((2, *[6] * (n_context + 1)))
    for *context, query in np.ndindex(independent.shape):
        chance = weights[context].prod() * weights[query]
        if family.mode == "in_weights":
            chance *= (query not in context) / (1 - weights[query]) ** n_context
        independent[(*context, query)] = chance
    for first, second in itertools.permutations(range(6), 2):
        for context in itertools.permutations([first, first, second, second][:n_context]):
            for query in context if first % 3 != second % 3 else ():
                bursty[(*context, query)] += weights[first] * weights[second]
    share = 0 if family.mode == "in_weights" else family.bursty_share
    return share * bursty / bursty.sum() + (1 - share) * independent


CONTROLS = [
    {"bursty_share": 0},
    {"bursty_share": 0.4},
    {"zipf_exponent": 1.2},
    {"bursty_share": 0.6, "zipf_exponent": 0.7},
    {"mode": "in_weights", "zipf_exponent": 1},
]


@pytest.mark.parametrize("n_context", [3, 4])
@pytest.mark.parametrize("controls", CONTROLS, ids=str)
def test_bursty_controls_by_enumeration(controls, n_context):
    family = replace(SMALL_BURSTY, **controls)
    chances = chances_of_clusters(family, n_context)
    X, _ = family.sample(20, n_context, random_state=0)
    for row, actual in zip(X.reshape(20, -1, 5), family.bayes_proba(X), strict=True):
        density = norm.pdf(norm.ppf(row[:, None, :2]) * np.sqrt(1.64), family.centres, 0.8).prod(2)
        joint = chances
        for example, label in zip(density[:-1], row[:-1, 2:].argmax(1), strict=True):
            joint = np.tensordot(example * (np.arange(6) % 3 == label), joint, 1)
        joint = (joint * density[-1]).reshape(2, 3).sum(0)
        assert_allclose(actual, joint / joint.sum(), atol=1e-9)


@pytest.mark.parametrize("controls", CONTROLS, ids=str)
def test_bursty_controls_draw_clusters_as_documented(controls):
    family = replace(SMALL_BURSTY, noise=1e-3, **controls)
    X, _ = family.sample(50_000, 3, random_state=0)
    points = norm.ppf(X.reshape(-1, 4, 1, 5)[..., :2])
    counts = np.zeros([6] * 4)
    np.add.at(counts, tuple(((points - family.centres) ** 2).sum(3).argmin(2).T), 1)
    expected = 50_000 * chances_of_clusters(family, 3)
    assert not counts[expected == 0].any()
    assert (np.abs(counts - expected) <= 4.5 * np.sqrt(expected) + 2).all()


@pytest.mark.parametrize("beta", [0.4, 0.75, 1.5, 2.5])
def test_a_hidden_tasks_p0_has_the_stated_smoothness(beta):
    family, order = HolderMixtureTasks(beta=beta), int(beta) + 1
    X, _ = family.sample(400, 2, random_state=0)
    steps, sizes = 2.0 ** -np.arange(7, 14), []
    for step in steps:
        along = np.outer(np.arange(order + 1) * step, np.eye(9)[0] + np.eye(9)[6])
        moved = X * np.tile([0.9, 1, 1], 3) + along[:, None]
        proba = np.array([family.bayes_proba(each)[:, 0] for each in moved])
        sizes.append(np.abs(np.diff(proba, order, axis=0)).mean())
    assert np.polyfit(np.log(steps), np.log(sizes), 1)[0] == pytest.approx(beta, abs=0.15)


def test_the_hidden_task_shows_in_the_context():
    family, losses = HolderMixtureTasks(), []
    for n_context in (0, 2, 30):
        X, y = family.sample(4000, n_context, random_state=0)
        losses.append(-np.log(family.bayes_proba(X)[np.arange(4000), y]).mean())
    assert losses[0] > losses[1] + 0.02 > losses[2] + 0.04


def test_features_lie_on_a_curved_surface_of_the_intrinsic_dimension():
    X, _ = HolderMixtureTasks(6, intrinsic_dimension=2).sample(20_000, 0, random_state=0)
    points = X[:, :6]
    nearest = points[((points - points[0]) ** 2).sum(1).argsort()[:20]]
    local, overall = (np.linalg.svd(x - x.mean(0), compute_uv=False) for x in (nearest, points))
    assert local[1] > 10 * local[2]
    assert overall[1] < 5 * overall[2]


def test_bursty_defaults():
    train, swapped = BurstyClusterTasks(), BurstyClusterTasks(mode="swapped_labels")
    for family in (train, swapped, BurstyClusterTasks(mode="new_clusters")):
        X, y = family.sample(200, 8, random_state=0)
        _, labels, queries = split_prompts(X, n_classes=32)
        assert ((labels[:, :, None] == labels[:, None]).sum(2) == 4).all()
        assert (family.bayes_proba(X).argmax(1) == y).all()
        nearest = ((norm.ppf(queries)[:, None] - train.centres) ** 2).sum(2).argmin(1)
        agreement = (nearest % 32 == y).mean()
        assert agreement > 0.98 if family is train else agreement < 0.08
    with pytest.raises(ValueError, match=r"Row 0 .* oracle of the mode"):
        train.bayes_proba(swapped.sample(5, 8, random_state=0)[0])


def test_pool_oracle_counts_the_tasks_that_remain():
    pool = FinitePoolTasks(Thresholds(), np.linspace(0, 1, 100_001))  # many chunks
    X = make_prompts([[0.2], [0.7]], [0, 1], [[0.3], [0.9]], classes=[0, 1])
    assert_allclose(pool.bayes_proba(X), [[0.8, 0.2], [0, 1]], atol=1e-4)
    with pytest.raises(ValueError, match="Row 0 of X cannot have come from"):
        pool.bayes_proba(make_prompts([[0.2], [0.7]], [1, 0], [[0.3]], classes=[0, 1]))


@pytest.mark.parametrize("family", [*GAUSSIANS, *TASK_CHOSEN, DirichletHistogramTasks()])
def test_a_large_pool_approaches_the_full_prior(family):
    X, _ = family.sample(10, 2, random_state=0)
    assert_allclose(
        FinitePoolTasks(family, 50_000).bayes_proba(X), family.bayes_proba(X), atol=0.03
    )


@pytest.mark.parametrize("beta", [0.4, 0.8, 1.5, 2.5])
def test_holder_smoothness_at_every_scale(beta):
    family = HolderTasks(beta=beta)
    X, _ = family.sample(3000, 1, random_state=0)
    X[:, 0] *= 0.9
    steps, sizes = 2.0 ** -np.arange(7, 15), []
    for step in steps:
        values = [family.bayes_proba(X + np.eye(6)[0] * i * step)[:, 0] for i in range(5)]
        sizes.append(np.abs(np.diff(values, n=4, axis=0)).mean())
    assert np.polyfit(np.log(steps), np.log(sizes), 1)[0] == pytest.approx(beta, abs=0.2)


@pytest.mark.parametrize("alpha", [0.3, 0.7, 1.0])
@pytest.mark.slow
def test_holder_small_values(alpha):
    family = HolderTasks(alpha=alpha)
    proba = family.bayes_proba(family.sample(300_000, 1, random_state=0)[0])
    assert (proba[:, 0] < 0.01).mean() / (proba[:, 0] < 0.001).mean() == pytest.approx(
        10**alpha, rel=0.3
    )
    assert estimate_alpha(proba) == pytest.approx(alpha, rel=0.1)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (5, 1.5, r"Row 3, column 5 .* \[0, 1\]"),
        (2, 0.5, "Row 3 .* not one-hot"),
        (0, np.nan, "NaN at row 3"),
    ],
)
def test_prompts_that_the_family_cannot_have_produced(tasks, prompts, column, value, message):
    X, _ = prompts
    with pytest.raises(ValueError, match="29 columns"):
        tasks.bayes_proba(X[:, 1:])
    X[3, column] = value
    with pytest.raises(ValueError, match=message):
        tasks.bayes_proba(X)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GaussianMixtureTasks(class_prior=[0.5, 0.5]), "class_prior"),
        (lambda: GaussianMixtureTasks(n_informative=5), "n_informative"),
        (lambda: GaussianMixtureTasks().sample(0, 3), "n_tasks"),
        (lambda: DirichletHistogramTasks(40), "cells"),
        (lambda: HolderTasks(beta=0), "beta"),
        (lambda: RelevantFeatureTasks(noise=1), "noise"),
        (lambda: CovarianceTasks(extra_freedom=0), "extra_freedom"),
        (lambda: ThresholdTasks(flip=0.5), "flip"),
        (lambda: ParityTasks(3, n_relevant=4), "n_relevant"),
        (lambda: ParityTasks(60, n_relevant=10), "ways to pick"),
        (lambda: FinitePoolTasks(MarkovChainTasks(), 3), "log_joint"),
        (lambda: BurstyClusterTasks(n_clusters=100), "multiple"),
        (lambda: BurstyClusterTasks().sample(1, 200), "at most"),
        (lambda: FinitePoolTasks(HolderTasks(), 3), "log_joint"),
        (lambda: FinitePoolTasks(Thresholds(), np.zeros((3, 2))), "shape"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()
