"""Users' own modules: give them the floor, check them before training, and seed their draws."""

import copy
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from ._base import Network, PromptNetwork, Prompts

KEYWORDS = ("n_features", "n_classes", "n_context", "width", "depth")
_EXPECTED_CALL = (
    "architecture must be a torch.nn.Module class, or a callable that returns a module, and take "
    f"the keywords {', '.join(KEYWORDS)}"
)
_GLOBAL_GENERATOR = threading.RLock()


class TokenNetwork(PromptNetwork):
    """A plain module from tokens (B, N + 1, p + K) to logits (B, K), followed by the floor."""

    def __init__(self, network: nn.Module, n_features: int, n_classes: int) -> None:
        super().__init__(n_features, n_classes)
        self.network = network

    def logits(self, prompts: Prompts) -> Tensor:
        logits = self.network(prompts.tokens())
        _check_shape(logits, (len(prompts.features), self.n_classes))
        return logits[:, None]


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch's global generator for a block, then put it back. Threads take turns."""
    place = torch.device(device)
    cards = [] if place.type == "cpu" else [place]
    with _GLOBAL_GENERATOR, torch.random.fork_rng(cards, device_type=place.type):
        torch.default_generator.manual_seed(seed)
        for card in cards:
            state = torch.Generator(card).manual_seed(seed).get_state()
            torch.get_device_module(card).set_rng_state(state, card)
        yield


def check_signature(factory: Any, arguments: dict[str, Any]) -> None:
    if isinstance(factory, nn.Module):
        name = type(factory).__name__
        raise ValueError(f"{_EXPECTED_CALL}; got an instance of {name}. Pass {name} itself.")
    try:
        inspect.signature(factory).bind(**arguments)
    except TypeError as error:
        raise ValueError(f"{_EXPECTED_CALL}; {factory!r} does not ({error}).") from error


def construct(factory: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    try:
        module = factory(**arguments)
    except TypeError as error:
        raise ValueError(f"{_EXPECTED_CALL}; {factory!r} failed on them ({error}).") from error
    if not isinstance(module, nn.Module):
        raise ValueError(f"{_EXPECTED_CALL}; {factory!r} returned a {type(module).__name__}.")
    if isinstance(module, Network):
        return module
    return TokenNetwork(module, arguments["n_features"], arguments["n_classes"])


def checked(network: PromptNetwork, n_context: int) -> PromptNetwork:
    """Return a copy, since the factory may keep its module, once it has passed a trial run."""
    prompts = _trial_prompts(network, n_context)
    try:
        with torch.no_grad():
            network.eval().logits(prompts)  # lazy layers draw their weights here
        _logits(network, prompts)
        if network.many_targets:
            _check_targets_are_honest(network, prompts)
    except Exception as error:
        n_prompts, n_classes = len(prompts.features), network.n_classes
        expected = (
            f"map tokens of shape (B, N + 1, p + K) = {tuple(prompts.tokens().shape)} to logits of "
            f"shape (B, K) = {(n_prompts, n_classes)}"
            if isinstance(network, TokenNetwork)
            else "have a method logits that maps Prompts with Q targets to shape (B, Q, K)"
        )
        raise ValueError(f"The architecture's module must {expected}, but: {error}") from error
    if not any(each.requires_grad for each in network.parameters()):
        raise ValueError("The architecture's module has no parameters to train.")
    network = copy.deepcopy(network)
    if not passes_trial(copy.deepcopy(network).double(), n_context):
        network.precision = "float32"  # its code names that type
    return network


def passes_trial(network: PromptNetwork, n_context: int) -> bool:
    """Whether a network in evaluation mode takes prompts of this length."""
    try:
        trial_logits(network, n_context)
    except (AssertionError, IndexError, RuntimeError, ValueError):
        return False
    return True


def trial_logits(network: PromptNetwork, n_context: int) -> Tensor:
    """Return the logits of fixed prompts, which tell one network from another."""
    return _logits(network, _trial_prompts(network, n_context))


def _trial_prompts(network: PromptNetwork, n_context: int) -> Prompts:
    n_prompts = 3 if network.n_classes == 2 else 2  # never K, so that a transposed output shows
    shape = (n_prompts, n_context + 1, network.n_features)
    features = torch.arange(torch.Size(shape).numel()).double().sin().square().view(shape)
    slots = (features[:, :-1, 0] * 1000).long() % network.n_classes
    labels = slots[..., None] == torch.arange(network.n_classes)
    dtype = next(network.parameters(), torch.empty(0)).dtype
    return Prompts.from_context(features.to(dtype), labels.to(dtype))


@torch.no_grad()
def _logits(network: PromptNetwork, prompts: Prompts) -> Tensor:
    with seeded(0):
        logits = network.logits(prompts)
    _check_shape(logits, (len(prompts.features), len(prompts.targets), network.n_classes))
    return logits


def _check_shape(logits: Any, expected: tuple[int, ...]) -> None:
    if not isinstance(logits, Tensor):
        raise ValueError(f"it returned a {type(logits).__name__}, not a tensor.")
    if logits.shape != expected:
        raise ValueError(f"it returned shape {tuple(logits.shape)}, not {expected}.")


def _check_targets_are_honest(network: PromptNetwork, prompts: Prompts) -> None:
    """A target that can read its own label trains to a perfect loss and a useless model."""
    labels = nn.functional.pad(prompts.labels, (0, 0, 0, 1))
    n_prompts, length, _ = labels.shape
    targets = torch.tensor([length - 1, 0])
    visible = (targets[:, None] != torch.arange(length)).to(labels.dtype).expand(n_prompts, -1, -1)
    outputs = []
    for slot in (0, -1):
        labels[:, -1] = 0
        labels[:, -1, slot] = 1
        outputs.append(_logits(network, Prompts(prompts.features, labels, targets, visible))[:, 0])
    if not torch.allclose(outputs[0], outputs[1], atol=1e-4):
        raise ValueError("a target's logits depend on its own label, which prompts.visible hides.")
