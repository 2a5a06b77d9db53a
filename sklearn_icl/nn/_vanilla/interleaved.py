"""The literature's usual transformer, in which features and labels are separate tokens."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._base import Prompts
from .._docs import network
from .networks import VanillaTransformer, causal_mask, sinusoids


@network
class InterleavedTransformer(VanillaTransformer):
    """A causal pre-norm softmax transformer on the 2N + 1 tokens x_1, y_1, ..., x_N, y_N, x_query.

    Each feature token predicts the label that follows it. Positions are sinusoidal and count from
    the first example, so a token's state is what it would be if the prompt ended there.

    Parameters
    ----------
    width, depth, n_heads : int
        State size, blocks and heads. The feed-forward layers have ``4 * width`` units.
    query_only : bool, default=False
        Whether training scores the query alone, and not every feature token.

    Examples
    --------
    >>> import torch
    >>> from sklearn_icl.nn import InterleavedTransformer
    >>> InterleavedTransformer(n_features=2, n_classes=3, epsilon=0.01)(torch.zeros(8, 20)).shape
    torch.Size([8, 3])
    """

    def __init__(
        self,
        *,
        n_features: int,
        n_classes: int,
        epsilon: float,
        width: int = 32,
        depth: int = 2,
        n_heads: int = 4,
        query_only: bool = False,
        generator: torch.Generator | None = None,
    ) -> None:
        sizes = {"n_features": n_features, "n_classes": n_classes, "width": width, "depth": depth}
        super().__init__(**sizes, epsilon=epsilon, n_heads=n_heads, generator=generator)
        self._scores_every_example = not query_only

    def logits(self, prompts: Prompts) -> Tensor:
        if len(prompts.targets) == 1:
            return super().logits(prompts)
        return self.readout(self.hidden_states(prompts)[:, -1, 2 * prompts.targets])

    def cost(self, length: int, n_targets: int) -> int:
        return super().cost(2 * length, n_targets)

    def _embed(self, prompts: Prompts) -> tuple[Tensor, Tensor]:
        """In training, the prompts also hold the query's label, which gets no token."""
        features, n_context = prompts.features, prompts.features.shape[1] - 1
        labels = prompts.labels[:, :n_context]
        examples = self.scaler(torch.cat([features, pad(labels, (0, 0, 0, 1))], 2))
        is_feature = torch.arange(examples.shape[2], device=features.device) < self.n_features
        tokens = torch.stack([examples * is_feature, examples * ~is_feature], 2).flatten(1, 2)
        real = pad(labels.sum(2).repeat_interleave(2, dim=1), (0, 1), value=1.0)
        states = self.embedding(tokens[:, :-1]) + sinusoids(real.cumsum(1) - real, self.width)
        return states, causal_mask(real)
