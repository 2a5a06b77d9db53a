"""Run independent jobs through joblib, with a progress bar and a cache."""

from collections.abc import Callable, Sequence
from os import PathLike, fspath
from typing import Any, TypeAlias

import joblib
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_memory
from tqdm.auto import tqdm

from .._version import __version__
from ..nn._torch_state import torch_defaults

Cache: TypeAlias = joblib.Memory | str | PathLike[str] | None


def run_jobs(
    function: Callable[..., Any],
    jobs: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    memory: Cache = None,
    verbose: bool = False,
) -> list[Any]:
    """Return ``function(*job)`` for each job. With `memory`, each is stored as it finishes."""
    location = fspath(memory) if isinstance(memory, PathLike) else memory
    call = delayed(check_memory(location).cache(_call))
    with tqdm(total=len(jobs), unit="fit", disable=not verbose) as bar:
        parallel = _Reporting(n_jobs=n_jobs)
        parallel.bar = bar
        return list(parallel(call(function, job, __version__) for job in jobs))


class _Reporting(Parallel):
    """Not every backend can yield results as they come, but all of them report progress."""

    bar: Any

    def print_progress(self) -> None:
        self.bar.update(self.n_completed_tasks - self.bar.n)


@torch_defaults()
def _call(function: Callable[..., Any], job: tuple[Any, ...], version: str) -> Any:
    """`version` is part of the cache's key, so that an upgrade does not serve old results."""
    return function(*job)
