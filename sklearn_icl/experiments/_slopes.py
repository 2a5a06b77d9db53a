"""Summaries of a table of risk against T: the worst family, and slopes."""

import numpy as np
from scipy import stats

from .._core.parameters import check_number
from ..theory._rates import rate_exponent
from ._results import Results, as_arrays, as_table, split_by


def worst_case(table: Results) -> Results:
    """Keep, for each estimator and T, the runs on the family with the highest mean risk.

    The paper's rates are minimax: they describe the worst function of a class, which may be a
    different one at each T.

    Parameters
    ----------
    table : dict of arrays
        From :func:`risk_vs_tasks` with several families.

    Returns
    -------
    table : dict of arrays
        Some of its rows, with the same columns.
    """
    table = as_arrays(table)
    kept = np.zeros(len(table["risk"]), dtype=bool)
    for name, size in set(zip(table["estimator"], table["n_tasks"], strict=True)):
        own = (table["estimator"] == name) & (table["n_tasks"] == size)
        families = [own & (table["family"] == each) for each in np.unique(table["family"][own])]
        kept |= max(families, key=lambda rows: table["risk"][rows].mean())
    return {column: values[kept] for column, values in table.items()}


def fit_slopes(
    table: Results, *, beta: float | None = None, alpha: float = 1.0, confidence: float = 0.95
) -> Results:
    """Fit a line to log risk against log T for each estimator, beside the paper's slope.

    The paper's rate is a worst-case upper bound, up to logarithms. A fitted slope need not agree.

    Parameters
    ----------
    table : dict of arrays
        From :func:`risk_vs_tasks`.
    beta : float, default=None
        The smoothness of p0. Without it the paper's slopes are NaN.
    alpha : float, default=1.0
        The small-value exponent of p0, in [0, 1].
    confidence : float, default=0.95
        The level of the least-squares t interval, for which each run is one observation.

    Returns
    -------
    slopes : dict of arrays
        A row an estimator: ``estimator``, ``slope``, ``low``, ``high``, ``intercept``, and the
        negated rate exponents ``paper_slope`` (at d) and ``paper_slope_continuous`` (at p(N + 1)).
    """
    check_number("confidence", confidence, 0, 1)
    rows = []
    for name, own in split_by(as_arrays(table), "estimator").items():
        sizes, risks = own["n_tasks"], own["risk"]
        if len(set(sizes)) < 2 or not (risks > 0).all():
            raise ValueError(f"A slope for {name!r} needs positive risks at two or more n_tasks.")
        line = stats.linregress(np.log(sizes), np.log(risks))
        margin = line.stderr * stats.t.ppf((1 + confidence) / 2, len(sizes) - 2)
        row = {"estimator": name, "slope": line.slope, "intercept": line.intercept}
        row |= {"low": line.slope - margin, "high": line.slope + margin}
        for suffix in ("", "_continuous"):
            d = own[f"d{suffix}"][0]
            row[f"paper_slope{suffix}"] = np.nan if beta is None else -rate_exponent(d, alpha, beta)
        rows.append(row)
    return as_table(rows)
