"""What holds for the networks whatever their weights."""

from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from sklearn_icl._legacy.frozen import StandardMLP, StandardTransformer
from sklearn_icl._legacy.networks_of_1.attention import Context
from sklearn_icl._legacy.networks_of_1.latent import PerClassRegression
from sklearn_icl.nn import (
    EvidenceMLP,
    EvidenceTransformer,
    MetricNetwork,
    PaperMLP,
    PaperTransformer,
    ProbabilityFloor,
    Prompts,
)

EVIDENCE = [EvidenceTransformer, EvidenceMLP]
WITH_BANK = [partial(each, bank=True) for each in EVIDENCE]
STANDARD = [*EVIDENCE, *WITH_BANK, StandardTransformer, StandardMLP]
P, K, N = 2, 3, 6


def random_network(Network, seed=0, scale=0.3, epsilon=0.01, **options):
    if Network is not PaperTransformer:
        options["n_context"] = N
    network = Network(n_features=P, n_classes=K, epsilon=epsilon, width=8, **options).double()
    generator = torch.Generator().manual_seed(seed)
    for parameter in network.requires_grad_(False).parameters():
        parameter.normal_(0, scale, generator=generator)
    return network


def random_tokens(seed=0):
    generator = torch.Generator().manual_seed(seed)
    features = torch.randn(10, N + 1, P, generator=generator)
    slots = torch.eye(K)[torch.randint(K, (10, N + 1), generator=generator)]
    slots[:, -1] = 0
    return torch.cat([features, slots], 2).double()


@pytest.mark.parametrize("Network", [*STANDARD, PaperMLP, PaperTransformer])
@given(st.integers(0, 99), st.sampled_from([0.01, 1, 30, 1e4]), st.floats(1e-9, 0.99))
def test_rows_sum_to_one_and_respect_the_floor(Network, seed, scale, epsilon):
    options = {"positions": True, "class_identity": True} if Network in STANDARD else {}
    network = random_network(Network, seed, scale, epsilon, **options)
    proba = network(random_tokens(seed).flatten(1)).exp()
    assert_close(proba.sum(1), torch.ones(10).double())
    assert proba.min() >= epsilon / (2 * K)


@pytest.mark.parametrize("Network", EVIDENCE)
def test_a_metric_on_its_own_is_another_class(Network):
    with pytest.raises(ValueError, match="use the class MetricNetwork"):
        random_network(Network, metric="alone")


@pytest.mark.parametrize(
    ("Network", "options"),
    [(each, {"metric": "added"}) for each in EVIDENCE]
    + [(MetricNetwork, {"n_heads": each}) for each in (0, 4)],
)
def test_with_a_metric_each_target_equals_a_prompt_without_it(Network, options):
    network, tokens = random_network(Network, **options), random_tokens()[:, :-1]
    if Network in EVIDENCE:  # as after a search; rounding would break ties between rules
        network.columns.rules.log_prior.normal_(generator=torch.Generator().manual_seed(0))
    targets = torch.arange(N)
    visible = (targets[:, None] != targets).double().expand(10, -1, -1)
    together = network(Prompts(tokens[..., :P], tokens[..., P:], targets, visible))
    for target in range(N):
        alone = tokens.roll(N - 1 - target, 1)
        alone[:, -1, P:] = 0
        assert_close(network(alone.flatten(1)), together[:, target])


def test_the_smooth_floor_has_a_gradient_where_the_clamp_has_none():
    for smooth in (True, False):
        logits = torch.tensor([3.0, -6.0], requires_grad=True)
        ProbabilityFloor(0.01, smooth=smooth)(logits)[1].backward()
        assert bool(logits.grad.any()) == smooth


@pytest.mark.parametrize("Network", STANDARD)
@pytest.mark.parametrize("class_identity", [False, True])
class TestStandardNetworks:
    @pytest.mark.parametrize("positions", [False, True])
    def test_padding_changes_nothing(self, Network, class_identity, positions):
        network = random_network(Network, class_identity=class_identity, positions=positions)
        tokens = random_tokens()[:, 2:]
        padded = torch.zeros(10, N + 3, P + K).double()
        padded[:, [1, 2, 4, 5, 8]] = tokens
        assert_close(network(padded.flatten(1)), network(tokens.flatten(1)))

    def test_batch_composition_changes_nothing(self, Network, class_identity):
        network, X = (
            random_network(Network, class_identity=class_identity),
            random_tokens().flatten(1),
        )
        assert_close(torch.cat([network(row[None]) for row in X]), network(X))

    @pytest.mark.parametrize("positions", [False, True])
    def test_context_order_matters_only_with_positions(self, Network, class_identity, positions):
        network = random_network(Network, class_identity=class_identity, positions=positions)
        tokens = random_tokens()
        shuffled = tokens[:, [3, 0, 5, 1, 4, 2, 6]]
        assert torch.allclose(network(shuffled.flatten(1)), network(tokens.flatten(1))) != positions

    def test_classes_are_alike_only_without_identity(self, Network, class_identity):
        network, tokens = random_network(Network, class_identity=class_identity), random_tokens()
        renamed = network(tokens[..., [0, 1, 4, 2, 3]].flatten(1))
        assert torch.allclose(renamed, network(tokens.flatten(1))[:, [2, 0, 1]]) != class_identity

    def test_each_target_is_an_honest_query(self, Network, class_identity):
        """One leave-one-out pass equals separate prompts in which the target's label is absent."""
        network = random_network(Network, class_identity=class_identity, depth=3)
        tokens = random_tokens()[:, :N]
        visible = (1 - torch.eye(N)).double().expand(10, N, N)
        together = network(Prompts(tokens[..., :P], tokens[..., P:], torch.arange(N), visible))
        for target in range(N):
            alone = tokens[:, [*range(target), *range(target + 1, N), target]]
            alone[:, -1, P:] = 0
            assert_close(together[:, target], network(alone.flatten(1)))


@pytest.mark.parametrize("Network", [*EVIDENCE, *WITH_BANK])
@pytest.mark.parametrize("class_identity", [False, True])
class TestOrderedPrompts:
    @pytest.fixture
    def network(self, Network, class_identity):
        network = random_network(Network, class_identity=class_identity, positions=True, depth=3)
        # Rules that read every input, the previous example and the place included.
        generator = torch.Generator().manual_seed(0)
        network.columns.rules.weights.normal_(0, 0.1, generator=generator)
        network.columns.rules.used.fill_(1)
        return network

    def test_each_position_equals_the_prompt_that_ends_there(self, network):
        """Even if it is offered later examples, whose columns hold its label."""
        tokens = random_tokens()[:, :N]
        visible = (1 - torch.eye(N)).double().expand(10, N, N)
        together = network(Prompts(tokens[..., :P], tokens[..., P:], torch.arange(N), visible))
        for target in range(N):
            alone = tokens[:, : target + 1].clone()
            alone[:, -1, P:] = 0
            assert_close(together[:, target], network(alone.flatten(1)))

    def test_queries_that_share_a_context_do_not_affect_each_other(self, network):
        tokens = random_tokens()
        together = network(Prompts.from_context(tokens[..., :P], tokens[:, :4, P:]))
        for query in range(4, N + 1):
            alone = tokens[:, [0, 1, 2, 3, query]]
            alone[:, -1, P:] = 0
            assert_close(together[:, query - 4], network(alone.flatten(1)))

    def test_padding_is_not_a_step(self, network):
        tokens, padded = random_tokens()[:, 2:], torch.zeros(10, N + 3, P + K).double()
        padded[:, [1, 2, 4, 5, 8]] = tokens
        assert_close(network(padded.flatten(1)), network(tokens.flatten(1)))

    def test_classes_are_alike_only_without_identity(self, network, class_identity):
        tokens = random_tokens()
        renamed = network(tokens[..., [0, 1, 4, 2, 3]].flatten(1))
        assert torch.allclose(renamed, network(tokens.flatten(1))[:, [2, 0, 1]]) != class_identity


def test_a_later_block_attends_by_what_an_earlier_one_found():
    network, gates = random_network(EvidenceTransformer), []
    network.blocks[1].gates.register_forward_hook(lambda *call: gates.append(call[2]))
    network(X := random_tokens().flatten(1))
    network.blocks[0].examples.feature_scales += 1
    network(X)
    assert not torch.allclose(*gates)


def test_the_regression_is_the_same_solved_over_examples_or_over_basis_functions():
    generator = torch.Generator().manual_seed(0)
    layer = PerClassRegression(5, rank=8, n_steps=3, generator=generator).double()
    examples, queries, pooled, weights = (
        torch.rand(shape, generator=generator, dtype=torch.float64)
        for shape in ((2, 9, 5), (2, 4, 5), (2, 9, 3), (2, 4, 9))
    )
    labels = torch.eye(3, dtype=torch.float64)[pooled.argmin(2)]
    weights[..., 6:] = 0
    few, many = (
        layer(
            Context(examples[:, :n], labels[:, :n], queries, weights[..., :n], None), pooled[:, :n]
        )
        for n in (6, 9)
    )
    torch.testing.assert_close(few, many)
