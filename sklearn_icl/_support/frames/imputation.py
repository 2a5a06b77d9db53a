"""Multiple imputation: a query with a gap is answered for several values that it could hold.

One value, such as the median, would be answered as surely as if it were known.
"""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from ..._core.arrays import row_chunks, spread_rows

_N_COMPLETIONS = 16
_MOST_DONORS = 1024
_GAPS_HALF_TRUSTED = 4  # among the examples, which then show what a gap itself means
_Z_OF_A_GAP = 3.0  # gaps come last among the choices
_LEVELS = (np.arange(_N_COMPLETIONS) + 0.5) / _N_COMPLETIONS


def completions(
    queries: np.ndarray, examples: np.ndarray, columns: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the positions of some queries with gaps in these columns, and their completions."""
    if not (is_gap := np.isnan(queries[:, columns])).any():
        return
    choices = np.column_stack([_choices(each) for each in examples[:, columns].T])
    is_gap &= ~np.isnan(choices).all(0)
    donors = examples[np.ix_(spread_rows(len(examples), _MOST_DONORS), columns)]
    z_scores = np.ma.masked_invalid(donors.astype(np.float64))
    z_scores = (z_scores.anom(0) / z_scores.std(0)).filled(_Z_OF_A_GAP)
    places, positions = (_LEVELS * len(donors)).astype(np.intp), np.flatnonzero(is_gap.any(1))
    for some in row_chunks(len(positions), _N_COMPLETIONS * queries.shape[1] + 8 * len(donors)):
        chosen = positions[some]
        # Examples lend their order, so that the values of several gaps go together as theirs do.
        lent = z_scores[(is_gap[chosen] @ z_scores.T).argsort(1, kind="stable")[:, places]]
        values = np.take_along_axis(choices[None], rankdata(lent, "ordinal", axis=1) - 1, 1)
        completed = queries[chosen, None].repeat(_N_COMPLETIONS, axis=1)
        completed[..., columns] = np.where(is_gap[chosen, None], values, completed[..., columns])
        yield chosen, completed.reshape(-1, queries.shape[1])


def _choices(values: np.ndarray) -> np.ndarray:
    """Return evenly spread values of a column, and then gaps, as far as the examples have some."""
    present, result = np.sort(values[~np.isnan(values)]), np.full(_N_COMPLETIONS, np.nan)
    n_gaps = len(values) - len(present)
    trust = n_gaps**2 / (n_gaps**2 + _GAPS_HALF_TRUSTED**2)
    n = round(_N_COMPLETIONS * (1 - trust)) if len(present) else 0
    result[:n] = present[((np.arange(n) + 0.5) * len(present) / max(n, 1)).astype(np.intp)]
    return result
