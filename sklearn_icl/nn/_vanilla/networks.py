"""The textbook networks, with nothing about tasks built in."""

import itertools
import math

import torch
from torch import Tensor, nn

from ..._core.references import related
from .._base import PromptNetwork, Prompts, TrainingDefaults
from .._docs import network
from .._floor import ProbabilityFloor
from .._layers import linear

_MAX_DEVIATIONS = 100.0  # only keeps a wild outlier from overflowing
_LONGEST_WAVE = 10_000.0


class Standardiser(nn.Module):
    """Give each of a token's p + K numbers mean 0 and variance 1, alike at every position."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, n_features: int, n_classes: int) -> None:
        super().__init__()
        slot_deviation = math.sqrt(max(1, n_classes - 1)) / n_classes  # for equal classes
        self.register_buffer("mean", torch.tensor([0.0] * n_features + [1 / n_classes] * n_classes))
        deviation = torch.tensor([1.0] * n_features + [slot_deviation] * n_classes)
        self.register_buffer("deviation", deviation)

    def fit(self, examples: Tensor) -> None:
        deviation, mean = torch.std_mean(examples.double(), dim=0, correction=0)
        self.mean[: len(mean)] = mean
        self.deviation[: len(mean)] = deviation.where(deviation.float() > 0, 1.0)

    def forward(self, tokens: Tensor) -> Tensor:
        return ((tokens - self.mean) / self.deviation).clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)


class VanillaBlock(nn.Module):
    """Softmax self-attention, then a GELU feed-forward layer; both pre-norm and residual."""

    def __init__(self, width: int, n_heads: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.heads = (n_heads, math.ceil(width / n_heads))
        size = math.prod(self.heads)
        self.attention_norm = nn.LayerNorm(width)
        self.queries_keys_values = linear(width, 3 * size, generator)
        self.output = linear(size, width, generator, 0.5)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            linear(width, 4 * width, generator),
            nn.GELU(),
            linear(4 * width, width, generator, 0.5),
        )

    def forward(self, states: Tensor, allowed: Tensor) -> Tensor:
        """Return the new states of as many of the last tokens as `allowed` has rows."""
        queries, keys, values = self._project(states)
        last = slice(-allowed.shape[2], None)
        readers = queries[:, :, last]
        read = nn.functional.scaled_dot_product_attention(readers, keys, values, allowed)
        states = states[:, last] + self.output(read.transpose(1, 2).flatten(2))
        return states + self.feed_forward(states)

    def attention(self, states: Tensor, allowed: Tensor) -> Tensor:
        queries, keys, _ = self._project(states)
        scores = queries @ keys.mT / math.sqrt(self.heads[1])
        return scores.masked_fill(~allowed, -torch.inf).softmax(3)

    def _project(self, states: Tensor) -> tuple[Tensor, ...]:
        """Return queries, keys and values, each (B, H, N + 1, head size)."""
        projected = self.queries_keys_values(self.attention_norm(states))
        return projected.unflatten(2, (3, *self.heads)).permute(2, 0, 3, 1, 4).unbind()


def sinusoids(positions: Tensor, width: int) -> Tensor:
    index = torch.arange(width, device=positions.device, dtype=positions.dtype)
    is_cosine = index % 2
    angles = positions[..., None] / _LONGEST_WAVE ** ((index - is_cosine) / width)
    return torch.sin(angles + is_cosine * math.pi / 2)


def causal_mask(real: Tensor) -> Tensor:
    """Map (B, M) marks of real tokens to (B, 1, M, M): each reads itself and earlier real ones."""
    place = torch.arange(real.shape[1], device=real.device)
    earlier, itself = place[:, None] > place, place[:, None] == place
    return (earlier & (real[:, None, None] > 0)) | itself


@network
@related("InterleavedTransformer, EvidenceTransformer", "attention")
class VanillaTransformer(PromptNetwork):
    """A causal pre-norm softmax transformer with one token for each example.

    Standardised tokens are embedded linearly, sinusoidal positions are added, and the logits are
    read from the query's token. Positions count back from the query and padding is masked, so any
    context length can be read.

    Parameters
    ----------
    width, depth, n_heads : int
        State size, blocks and heads. The feed-forward layers have ``4 * width`` units.

    Examples
    --------
    >>> import torch
    >>> from sklearn_icl.nn import VanillaTransformer
    >>> VanillaTransformer(n_features=2, n_classes=3, epsilon=0.01)(torch.zeros(8, 20)).shape
    torch.Size([8, 3])
    """

    training_defaults = TrainingDefaults(learning_rate=0.005, steps_per_root_prompt=16)

    def __init__(
        self,
        *,
        n_features: int,
        n_classes: int,
        epsilon: float,
        width: int = 32,
        depth: int = 2,
        n_heads: int = 4,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon))
        self.width, self.n_heads = width, n_heads
        self.scaler = Standardiser(n_features, n_classes)
        self.embedding = linear(n_features + n_classes, width, generator)
        self.blocks = nn.ModuleList(VanillaBlock(width, n_heads, generator) for _ in range(depth))
        self.readout = nn.Sequential(nn.LayerNorm(width), linear(width, n_classes, generator, 0.1))

    def logits(self, prompts: Prompts) -> Tensor:
        states, allowed = self._embed(prompts)
        *earlier, last = self.blocks
        for block in earlier:
            states = block(states, allowed)  # (B, N + 1, W)
        return self.readout(last(states, allowed[:, :, -1:]))  # only the query's state is read

    def attention_maps(self, prompts: Prompts) -> Tensor:
        """Return the softmax weights, (B, depth, H, readers, tokens read)."""
        states, allowed = self._embed(prompts)
        maps = []
        for block in self.blocks:
            assert isinstance(block, VanillaBlock)
            maps.append(block.attention(states, allowed))
            states = block(states, allowed)
        return torch.stack(maps, dim=1)

    def hidden_states(self, prompts: Prompts) -> Tensor:
        """Return each token's state after each block, (B, depth, tokens, W)."""
        (states, allowed), all_states = self._embed(prompts), []
        for block in self.blocks:
            all_states.append(states := block(states, allowed))
        return torch.stack(all_states, dim=1)

    def calibrate(self, examples: Tensor) -> None:
        self.scaler.fit(examples)

    def _intercepts(self) -> Tensor:
        return self.readout.get_parameter("1.bias")

    def _zero_output(self) -> None:
        self.readout.get_parameter("1.weight").zero_()

    def cost(self, length: int, n_targets: int) -> int:
        block = 16 * self.width + 2 * self.n_heads * length
        return length * (self.n_features + self.n_classes + len(self.blocks) * block)

    def _embed(self, prompts: Prompts) -> tuple[Tensor, Tensor]:
        """Return the first states, and a (B, 1, N + 1, N + 1) mask of what each may read."""
        real = nn.functional.pad(prompts.labels.sum(2), (0, 1), value=1.0)
        steps_to_query = real.sum(1, keepdim=True) - real.cumsum(1)
        states = self.embedding(self.scaler(prompts.tokens()))
        return states + sinusoids(steps_to_query, self.width), causal_mask(real)


@network
class VanillaMLP(PromptNetwork):
    """A ReLU network on the standardised flat prompt. Padding is an ordinary all-zero example.

    Its input has size (p + K)(N + 1).

    Examples
    --------
    >>> import torch
    >>> from sklearn_icl.nn import VanillaMLP
    >>> VanillaMLP(n_features=2, n_classes=3, n_context=3, epsilon=0.01)(torch.zeros(8, 20)).shape
    torch.Size([8, 3])
    """

    training_defaults = TrainingDefaults(learning_rate=0.003, steps_per_root_prompt=60)
    _has_one_length = True

    def __init__(
        self,
        *,
        n_features: int,
        n_classes: int,
        n_context: int,
        epsilon: float,
        width: int = 64,
        depth: int = 2,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon))
        self.width, self.depth = width, depth
        self.scaler = Standardiser(n_features, n_classes)
        sizes = [(n_features + n_classes) * (n_context + 1), *[width] * depth]
        self.layers = nn.Sequential()
        for n_in, n_out in itertools.pairwise(sizes):
            self.layers.extend([linear(n_in, n_out, generator), nn.ReLU()])
        self.layers.append(linear(width, n_classes, generator, 0.1))

    def logits(self, prompts: Prompts) -> Tensor:
        return self.layers(self.scaler(prompts.tokens()).flatten(1))[:, None]

    def calibrate(self, examples: Tensor) -> None:
        self.scaler.fit(examples)

    def _intercepts(self) -> Tensor:
        return self.layers[-1].get_parameter("bias")

    def _zero_output(self) -> None:
        self.layers[-1].get_parameter("weight").zero_()

    def cost(self, length: int, n_targets: int) -> int:
        return 3 * length * (self.n_features + self.n_classes) + 2 * self.width * self.depth
