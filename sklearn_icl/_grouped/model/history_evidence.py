"""What a group's known rows say about a query, whatever the kind of target."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ...nn._layers import linear
from ..forecast.forecaster import Summaries
from .memory import Memory, Sums
from .rows import Described, Sizes

N_MESSAGES = 8
_N_FORECAST_FACTS = 4
_SIZES_OF_NOTE = (0.01, 2.0, 8.0, 32.0)  # a history's length is seen relative to each


class Evidence(NamedTuple):
    start: Any  # what the rest is to improve on: (Q, K) logits, or a `NumberStart`
    by_class: Tensor  # (Q, K, S) suggested changes; the last is only there to be seen
    facts: Tensor  # (Q, F): how long and how old the history is, and how the query differs from it
    messages: Tensor  # (Q, M): the mean of what the known rows learned to pass on, and the last
    sight: Tensor | float = 1.0  # (Q, 1): 0 where the query's learned description is to be ignored


class SumsOfRows(nn.Module):
    """What evidence about classes and about numbers share.

    Every sum begins with `n_totals` numbers about the labels, of which the first `n_counts` add up
    to the number of rows. The messages and the features follow.
    """

    n_by_class: int
    sizes_of_note: Tensor
    is_undated: Tensor  # for each feature, 0 if it tells the date

    def __init__(self, sizes: Sizes, n_counts: int, n_totals: int, n_said: int) -> None:
        super().__init__()
        n_features, _, _, self.n_keys, ordered, forecasts, generator = sizes
        self.n_counts, self.common_sizes = n_counts, [n_totals, N_MESSAGES, n_features]
        self.memory = Memory(ordered=ordered)
        self.message = linear(n_said, N_MESSAGES, generator)
        self.register_buffer("sizes_of_note", torch.tensor(_SIZES_OF_NOTE), persistent=False)
        self.register_buffer("is_undated", torch.ones(n_features), persistent=forecasts)
        self.n_facts = len(_SIZES_OF_NOTE) + 2 * n_features
        self.n_facts += (self.memory.n_decaying + 2 + n_features) * ordered
        self.forecasts = forecasts
        self.n_facts += _N_FORECAST_FACTS * forecasts
        self.n_messages = N_MESSAGES * (1 + ordered)

    def terms(self, rows: Described, labels: Tensor) -> Sums:
        """Return what each labelled row adds to its group's memory."""
        raise NotImplementedError

    def capped(self, sums: Sums, most_rows: int) -> Sums:
        """Scale longer histories down to weigh as much as `most_rows`."""
        return Sums(*(each / (self._mass(each) / most_rows).clamp(min=1) for each in sums))

    def decayed(self, sums: Sums, wait: Tensor) -> Tensor:
        """Return the (Q, H, `n_totals`) totals that are left of the decaying sums."""
        totals = sums.decaying[..., : self.common_sizes[0]]
        if self.memory.n_decaying:
            totals = totals * self.memory.kept(wait)[..., None]
        return totals.transpose(0, 1)

    def facts(
        self,
        queries: Described,
        sums: Sums,
        decayed: Tensor,
        wait: Tensor,
        forecast: Tensor,
        sight: Tensor | float = 1.0,
    ) -> tuple[Tensor, Tensor, Tensor | float]:
        """Return the last three fields of the evidence. Without `sight`, none tells the date."""
        common = sums.lasting[0, :, : sum(self.common_sizes)]
        n, (_, message, scores) = self._mass(common), common.split(self.common_sizes, 1)
        difference = (n * queries.scores - scores) / (n + 0.5)
        undated = sight + (1 - sight) * self.is_undated
        facts = [sight * n / (n + self.sizes_of_note), undated * queries.scores, sight * difference]
        messages = [message / (n + 2)]
        if self.memory.n_decaying:
            mass, known = self._mass(decayed)[..., 0], n.clamp(max=1)
            wait = wait[:, None] / self.memory.time_unit
            last = sums.decaying[0] / self._mass(sums.decaying[0]).clamp(min=1)
            _, last_message, last_scores = last.split(self.common_sizes, 1)
            messages.append(last_message)
            facts += [sight * mass / (mass + 2), known * (wait + 0.05).log().clamp(max=6)]
            facts += [known / (1 + wait), undated * (known * queries.scores - last_scores)]
        if self.forecasts:
            found = Summaries.of(forecast)
            own_noise = (found.log_scale - found.pooled_log_scale).clamp(-2, 2)
            facts += [own_noise, found.recent_noise.clamp(max=2), 2 / (2 + found.n_errors)]
            facts.append(torch.ones_like(n) - sight)
        return torch.cat(facts, 1), sight * torch.cat(messages, 1), sight

    def _mass(self, sums: Tensor) -> Tensor:
        return sums[..., : self.n_counts].sum(-1, keepdim=True)
