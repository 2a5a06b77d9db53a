"""Predict from whole histories, with all members in one pass."""

import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, stack_module_state, vmap

from .._core.arrays import row_chunks
from .._tables.known_rows import KnownRows
from ..nn._copies import PrivateCopy
from .forecast.forecaster import Stretch
from .model.memory import Sums
from .model.network import HistoryNetwork
from .queries import Queries
from .windows import Code, forecast_values, time_between

_NUMBERS_AT_ONCE = 2**22


class HistoryEnsemble:
    """Walks once through the known rows, and answers each query when its last row is reached."""

    def __init__(self, networks: list[HistoryNetwork], device: str, code: Code) -> None:
        self.networks, self.device, self.code = networks, device, code
        self.forecaster = networks[0].forecaster()
        self.looks_ahead = self.forecaster is not None

    @cached_property
    def _stack(self) -> "_Stack":
        return _Stack(self.networks, self.device)

    @torch.inference_mode()
    def predict(self, rows: KnownRows, queries: Queries) -> np.ndarray:
        stack, sums = self._stack, ()
        latest = np.where(queries.n_known > 0, queries.starts + queries.n_known - 1, -1)
        wait = time_between(np.vstack([rows.times, [0, 0]])[latest], queries.times) * (latest >= 0)
        place = np.arange(len(rows)) - np.searchsorted(rows.groups, rows.groups)
        gap = _gaps(rows.times) * (place > 0)
        forecast = np.empty((len(latest), 0))
        if self.forecaster is not None:
            history = self._stretch(rows, slice(None), place)
            forecast = self.forecaster(history, Stretch(*queries[:2]), latest)
            wait = wait.clip(max=self.forecaster.longest_wait)
        result = np.empty((len(self.networks), len(latest), stack.network.n_outputs))
        for block, asked in _stretches(latest, len(self.networks) * stack.network.cost(1, 1)):
            features = np.vstack([rows.features[block], queries.features[asked]])
            known = (self.code(rows.labels[block]), place[block], gap[block])
            arrays = (features, *known, latest[asked] - block.start, wait[asked], forecast[asked])
            outputs, sums = stack.run(_walk, arrays, sums)
            result[:, asked] = stack.finished(outputs)
        return result

    @torch.inference_mode()
    def predict_without_each(self, rows: KnownRows, query: Queries) -> np.ndarray:
        """Each row's term is taken out of the sums, so all of them together cost one pass."""
        own = slice(query.starts[0], query.starts[0] + query.n_known[0])
        times = rows.times[own]
        last_times = times[-1:].repeat(len(times), axis=0)
        last_times[-1] = times[-2:][0]
        known = (rows.features[own], self.code(rows.labels[own]), _gaps(times))
        wait, forecast = time_between(last_times, query.times), np.empty((len(times), 0))
        if self.forecaster is not None:
            history = self._stretch(rows, own, np.arange(len(times)))
            forecast = self.forecaster.without_each(history, Stretch(*query[:2]))
            wait = wait.clip(max=self.forecaster.longest_wait)
        asked = (query.features.repeat(len(times), axis=0), wait, forecast)
        return self._stack.finished(self._stack.run(_leave_each_out, (*known, *asked), ()))

    def _stretch(self, rows: KnownRows, chosen: slice, place: np.ndarray) -> Stretch:
        values = forecast_values(self.code(rows.labels[chosen]), rows.labels)
        return Stretch(rows.features[chosen], rows.times[chosen], values, place)


def _walk(
    network: HistoryNetwork, arrays: list[Tensor], earlier: tuple[Tensor, ...]
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """Return the outputs and last sums of one stretch, whose queries follow its known rows."""
    features, labels, place, gap, latest, wait, forecast = arrays
    described = network.describe(features)
    terms = network.terms(described.take(slice(len(labels))), labels)
    sums = network.evidence.memory(terms, place, gap, Sums(*earlier) if earlier else None)
    queries = described.take(slice(len(labels), None))
    outputs = network.answer(queries, sums.after(latest), wait, forecast)
    return outputs, tuple(each[:, -1:] for each in sums)


def _leave_each_out(network: HistoryNetwork, arrays: list[Tensor], _: tuple[()]) -> Tensor:
    features, labels, gap, queries, wait, forecast = arrays
    terms = network.terms(network.describe(features), labels)
    sums = network.evidence.memory.without_each(terms, gap)
    return network.answer(network.describe(queries), sums, wait, forecast)


class _Caller(torch.nn.Module):
    def __init__(self, network: HistoryNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(self.network, *arguments)


class _Stack:
    """The members' weights side by side. For a few rows, that is twice as fast as one by one."""

    def __init__(self, networks: list[HistoryNetwork], device: str) -> None:
        copies = [PrivateCopy(network, device) for network in networks]
        callers = [_Caller(each.module) for each in copies]
        parameters, buffers = stack_module_state(callers)
        self.weights, self.caller = parameters | buffers, callers[0]
        self.network, self.tensor = self.caller.network, copies[0].tensor
        self.lock = threading.Lock()  # a call swaps the weights into the caller

    def run(
        self, function: Callable[..., Any], arrays: tuple[np.ndarray, ...], own: tuple[Tensor, ...]
    ) -> Any:
        """All members get the same `arrays`, and each its part of the tensors in `own`."""
        tensors = list(map(self.tensor, arrays))

        def one_member(weights: dict[str, Tensor], own: tuple[Tensor, ...]) -> Any:
            arguments = (function, tensors, own)
            return functional_call(self.caller, weights, arguments, tie_weights=False)

        with self.lock:
            return vmap(one_member)(self.weights, own)

    def finished(self, outputs: Tensor) -> np.ndarray:
        """Return probabilities or quantiles."""
        outputs = outputs.cpu().double()
        return (outputs.softmax(2) if self.network.predicts_classes else outputs).numpy()


def _stretches(latest: np.ndarray, cost: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Put each query after the last row that it reads, and cut the line into rows and queries."""
    waiting = np.argsort(latest, kind="stable")
    positions = latest[waiting] + 1 + np.arange(len(waiting))
    for stretch in row_chunks(positions[-1] + 1, cost, _NUMBERS_AT_ONCE):
        first, end = np.searchsorted(positions, [stretch.start, stretch.stop])
        yield slice(stretch.start - first, stretch.stop - end), waiting[first:end]


def _gaps(times: np.ndarray) -> np.ndarray:
    return time_between(np.vstack([times[:1], times[:-1]]), times)
