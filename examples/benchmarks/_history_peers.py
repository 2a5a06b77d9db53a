"""What an expert would build to predict a row from the earlier rows of its group.

A table has the columns ``group``, ``time`` and ``target``, and is sorted by the first two. Each
peer fits on the `train` rows, and returns a function that predicts the rows with given numbers.
Boosting's early stopping on chosen rows needs scikit-learn 1.7, although the package does not.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

LEVELS = (np.arange(50) + 0.5) / 50  # of the quantiles that are predicted for a number


class Advice(NamedTuple):
    """What an expert knows about a table. Only the peers are told."""

    slopes: str = "^$"  # a pattern for the features whose effect differs between groups
    derived: tuple[str, ...] = ()  # further features, as assignments for ``DataFrame.eval``
    log_shift: float | None = None  # the peers model log(target + this)
    grows: bool = False  # boosting predicts the change from the last row
    is_linear: bool = False  # GPBoost does better without trees

    def forward(self, y):
        return y if self.log_shift is None else np.log(y + self.log_shift)

    def back(self, quantiles, y):
        """Also keep to the values that a count or a grade can take, as the targets `y` show."""
        if self.log_shift is not None:
            quantiles = np.exp(quantiles) - self.log_shift
        if (y == y.min()).mean() < 0.02:
            return quantiles
        step = np.diff(np.unique(y)).min()
        return (step * np.round(quantiles / step)).clip(y.min(), y.max())


def own_features(table, advice):
    for assignment in advice.derived:
        table = table.eval(assignment)
    return pd.get_dummies(table.drop(columns=["group", "time", "target"])).astype(float)


def earlier_rows(table, queries):
    """Return the rows before each query in its group, and which query each of them is for."""
    counts = table.groupby("group").cumcount().to_numpy()[queries]
    owners = np.arange(len(queries)).repeat(counts)
    return queries[owners] + np.arange(len(owners)) - counts.cumsum()[owners], owners


def history_features(table, targets, train, ordered, advice):
    """The row's features, running means of the targets, and with an order their lags and gaps."""
    own, groups = own_features(table, advice), table.group
    n_known = table.groupby("group").cumcount()
    last = (targets - targets[train].mean()).groupby(groups).shift()
    totals = last.fillna(0).groupby(groups).cumsum()
    usual = (own.groupby(groups).cumsum() - own).div(n_known, axis=0)
    parts = [own, own - usual, np.log1p(n_known)]
    parts += [totals.div(n_known + prior, axis=0) for prior in (1, 8)]
    if ordered:
        gap = np.log1p(table.time.groupby(groups).diff())
        parts += [last, last.groupby(groups).shift(), gap, last.mul(gap - gap.median(), axis=0)]
        parts += [last.groupby(groups).ewm(alpha=a).mean().droplevel(0) for a in (0.1, 0.4)]
    return pd.concat(parts, axis=1).sort_index().fillna(0).to_numpy()


def boosted(kind, features, y, table, train, **parameters):
    """Boosting that stops early on a fifth of the training groups."""
    held = train & (table.group % 5 == 0).to_numpy()
    model = kind(learning_rate=0.05, max_iter=500, max_leaf_nodes=8, min_samples_leaf=30)
    model.set_params(early_stopping=True, l2_regularization=5, random_state=0, **parameters)
    rest = train & ~held
    return model.fit(features[rest], y[rest], X_val=features[held], y_val=y[held])


def boosting_on_history(table, train, ordered, advice):
    """The mean of boosting and logistic regression, which beats either alone."""
    y = table.target.to_numpy()
    indicators = pd.get_dummies(table.target, dtype=float)
    features = history_features(table, indicators, train, ordered, advice)
    linear = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500))
    models = [
        boosted(HistGradientBoostingClassifier, features, y, table, train),
        linear.fit(features[train], y[train]),
    ]
    return lambda rows: np.mean([model.predict_proba(features[rows]) for model in models], axis=0)


def boosting_for_quantiles(table, train, ordered, advice):
    """A mean as above, a boosted spread, and the shape of the errors on held-out groups."""
    level, held = advice.forward(table.target), train & (table.group % 5 == 0).to_numpy()
    features = history_features(table, level.to_frame(), train, ordered, advice)
    first = level[train].groupby(table.group).first().mean()
    base = advice.grows * level.groupby(table.group).shift().fillna(first).to_numpy()
    y = level.to_numpy(float) - base
    if advice.grows:
        growth = pd.DataFrame(y)
        features = np.c_[features, history_features(table, growth, train, ordered, advice)]
    linear = make_pipeline(StandardScaler(), Ridge(5)).fit(features[train], y[train])
    trees = boosted(HistGradientBoostingRegressor, features, y, table, train)
    mean = (linear.predict(features) + trees.predict(features)) / 2
    sizes = np.abs(y - mean) + 1e-9
    spread = boosted(HistGradientBoostingRegressor, features, sizes, table, train, loss="poisson")
    spread = spread.predict(features)
    shape = np.quantile(((y - mean) / spread)[held], LEVELS)
    quantiles = (base + mean)[:, None] + spread[:, None] * shape
    return lambda rows: advice.back(quantiles[rows], table.target[train])
