"""The paper modules against a plain NumPy transcription of equations 2, 4, 6 and 9."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from sklearn_icl.nn import PaperMLP, PaperTransformer

EPSILON = 0.05


def hardmax(scores):
    result = np.zeros_like(scores)
    for column in range(scores.shape[1]):
        ties = np.isclose(scores[:, column], scores[:, column].max(), rtol=1e-12, atol=0)
        result[ties, column] = 1 / ties.sum()
    return result


def equation_2(Z, w, n_blocks):
    for r in range(n_blocks):
        attended = Z.copy()
        heads = (w[f"blocks.{r}.W_{name}"] for name in "QKVO")
        for W_Q, W_K, W_V, W_O in zip(*heads, strict=True):
            scores = (W_K @ Z).T @ (W_Q @ Z)
            attended += W_O @ (W_V @ Z) @ (scores * hardmax(scores))
        Z = attended + w[f"blocks.{r}.W_F2"] @ np.maximum(w[f"blocks.{r}.W_F1"] @ attended, 0)
    return w["A_out"] @ Z[:, -1] + w["b_out"]


def equation_4(x, w, n_layers):
    x = w["head.weights.0"] @ x
    for j in range(1, n_layers + 1):
        x = w[f"head.weights.{j}"] @ np.maximum(x - w[f"head.shifts.{j - 1}"], 0)
    return x


def floored_softmax(g):
    g = np.minimum(np.maximum(g, np.log(EPSILON)), np.log(2))
    return np.exp(g) / np.exp(g).sum()


def randomise(network):
    rng = np.random.default_rng(0)
    weights = {k: rng.normal(0, 0.45, v.shape) for k, v in network.state_dict().items()}
    network.double().load_state_dict({k: torch.from_numpy(v) for k, v in weights.items()})
    return weights


@pytest.fixture
def X(prompts):
    X = prompts[0][:60]
    X[:20, 5:10] = X[:20, :5]  # repeated examples tie in the hardmax
    X[20:30, 15:25] = 0
    return X


@pytest.mark.parametrize("surrogate", [False, True])
def test_transformer(X, surrogate):
    network = PaperTransformer(
        n_features=2,
        n_classes=3,
        epsilon=EPSILON,
        width=7,
        n_heads=3,
        head_depth=2,
        surrogate=surrogate,
    )
    w = randomise(network)
    logits = np.array([equation_4(equation_2(row.reshape(6, 5).T, w, 2), w, 2) for row in X])
    assert (logits > np.log(2)).any()
    assert (logits < np.log(EPSILON)).any()
    actual = network(torch.from_numpy(X)).exp().detach()
    assert_allclose(actual, [floored_softmax(g) for g in logits], rtol=1e-8)


def test_mlp(X):
    network = PaperMLP(n_features=2, n_classes=3, n_context=5, epsilon=EPSILON, width=9, depth=3)
    w = randomise(network)
    expected = [floored_softmax(equation_4(row, w, 3)) for row in X]
    assert_allclose(network(torch.from_numpy(X)).exp().detach(), expected, rtol=1e-10)


def test_the_fitted_paper_estimator_is_the_literal_network(Classifier, prompts):
    X, y = prompts
    X = X.astype(np.float32).astype(float)
    model = Classifier(architecture="paper", width=6, depth=3, epsilon=EPSILON, max_steps=10)
    w = model.set_params(random_state=0).fit(X, y).module_.state_dict()
    w = {name: value.double().numpy() for name, value in w.items()}
    if "A_out" in w:
        assert w["blocks.2.W_F1"].shape == (6, 5)
        logits = [equation_4(equation_2(row.reshape(6, 5).T, w, 3), w, 1) for row in X]
    else:
        assert w["head.weights.3"].shape == (3, 6)
        logits = [equation_4(row, w, 3) for row in X]
    assert_allclose(model.predict_proba(X), [floored_softmax(g) for g in logits], rtol=1e-8)
    assert not model.exchangeable_


def test_the_surrogate_changes_gradients_only(X):
    gradients = []
    for surrogate in (False, True):
        network = PaperTransformer(n_features=2, n_classes=3, epsilon=EPSILON, surrogate=surrogate)
        randomise(network)
        network.encode(torch.from_numpy(X).view(60, 6, 5)).sum().backward()
        gradients.append((network.blocks[0].W_Q.grad, network.A_out.grad))
    assert not torch.allclose(gradients[0][0], gradients[1][0])
    assert torch.allclose(gradients[0][1], gradients[1][1])


@pytest.mark.parametrize(
    ("logits", "gradient"),
    [
        ([-9.0, -7.0], [-0.5, 0.0]),  # both below the range: the label's logit may rise
        ([3.0, 4.0], [0.0, 0.5]),  # both above it: the other logit may fall
        ([-9.0, 3.0], [0.0, 0.0]),
        ([-9.0, np.log(3 * EPSILON)], [0.0, 0.75]),
        ([0.0, 0.0], [-0.5, 0.5]),
    ],
)
@pytest.mark.parametrize("Network", [PaperMLP, PaperTransformer])
def test_training_leads_logits_back_only_if_all_left_the_clamp_on_one_side(
    Network, logits, gradient
):
    lengths = {"n_context": 1} if Network is PaperMLP else {}
    floor = Network(n_features=1, n_classes=2, epsilon=EPSILON, **lengths).floor
    logits = torch.tensor(logits, requires_grad=True)
    in_training = floor(logits)
    (-in_training[0]).backward()
    assert_allclose(logits.grad, gradient, atol=1e-6)
    assert torch.equal(in_training, floor.eval()(logits))


@pytest.mark.parametrize("jacobian", [torch.func.jacrev, torch.func.jacfwd])
def test_torchs_function_transforms_work_in_training_mode(jacobian):
    floor = PaperMLP(n_features=1, n_classes=2, n_context=1, epsilon=EPSILON).floor
    assert_allclose(jacobian(floor)(torch.zeros(2)), [[0.5, -0.5], [-0.5, 0.5]])
