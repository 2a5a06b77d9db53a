"""Small grouped tables, and a few-shot model that fits them in a second."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_icl import FewShotClassifier, FewShotRegressor, ICLTransformerClassifier
from sklearn_icl._tables.known_rows import KnownRows


def customers(n_groups=40, n_rows=6, seed=0, first_id=0):
    """Each customer has a taste of their own; a high price puts everybody off."""
    rng = np.random.default_rng(seed)
    group = np.arange(n_groups).repeat(n_rows)
    price = rng.normal(size=len(group)).round(2)
    buys = rng.random(len(group)) < expit(rng.normal(0, 2, n_groups)[group] - price)
    table = pd.DataFrame(
        {
            "customer": first_id + group,
            "price": price,
            "shop": rng.choice(["north", "south", "web"], len(group)),
            "member": rng.random(len(group)) < 0.3,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(len(group)), "D"),
        }
    )
    return table, np.where(buys, "buy", "skip")


def few_shot(
    max_steps=3, *, Network=ICLTransformerClassifier, Model=FewShotClassifier, **parameters
):
    defaults = {"group": "customer", "n_members": 1, "random_state": 0}
    return Model(Network(width=8, depth=1, max_steps=max_steps), **defaults | parameters)


few_shot_regressor = partial(few_shot, Model=FewShotRegressor)


def plain_rows(ids, groups, times, features, labels, numbers):
    """Known rows without crossed ids or keys."""
    unused = [((0,), "u8"), ((0,), "U1"), ((0, 0), "f4")]
    links, keys, credits = (np.empty((len(groups), *shape), kind) for shape, kind in unused)
    return KnownRows(ids, groups, times, features, links, keys, labels, numbers, credits)
