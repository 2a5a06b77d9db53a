"""What an expert would build to predict a row from the earlier rows of its group.

A table has the columns ``group``, ``time`` and ``target``, and is sorted by the first two. Each
peer fits on the `train` rows, and returns a function that predicts the rows with given numbers.
"""

import gpboost
import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

LEVELS = (np.arange(50) + 0.5) / 50  # of the quantiles that are predicted for a number


def own_features(table):
    return pd.get_dummies(table.drop(columns=["group", "time", "target"])).astype(float)


def earlier_rows(table, queries):
    """Return the rows before each query in its group, and which query each of them is for."""
    counts = table.groupby("group").cumcount().to_numpy()[queries]
    owners = np.arange(len(queries)).repeat(counts)
    return queries[owners] + np.arange(len(owners)) - counts.cumsum()[owners], owners


def history_features(table, targets, train, ordered):
    """The row's features, running means of the targets, and with an order their lags and gaps."""
    own, groups = own_features(table), table.group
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


def boosting_on_history(table, train, ordered):
    """The mean of boosting and logistic regression, which beats either alone."""
    y = table.target.to_numpy()
    features = history_features(table, pd.get_dummies(table.target, dtype=float), train, ordered)
    linear = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500))
    models = [
        boosted(HistGradientBoostingClassifier, features, y, table, train),
        linear.fit(features[train], y[train]),
    ]
    return lambda rows: np.mean([model.predict_proba(features[rows]) for model in models], axis=0)


def boosting_for_quantiles(table, train, ordered):
    """A mean as above, a boosted spread, and the shape of the errors on held-out groups."""
    y, held = table.target.to_numpy(float), train & (table.group % 5 == 0).to_numpy()
    features = history_features(table, table[["target"]], train, ordered)
    linear = make_pipeline(StandardScaler(), Ridge(5)).fit(features[train], y[train])
    trees = boosted(HistGradientBoostingRegressor, features, y, table, train)
    mean = (linear.predict(features) + trees.predict(features)) / 2
    sizes = np.abs(y - mean) + 1e-9
    spread = boosted(HistGradientBoostingRegressor, features, sizes, table, train, loss="poisson")
    spread = spread.predict(features)
    shape = np.quantile(((y - mean) / spread)[held], LEVELS)
    return lambda rows: mean[rows, None] + spread[rows, None] * shape


def trees_and_intercepts(table, y, train, likelihood):
    """GPBoost, with its number of trees chosen on a fifth of the training groups."""
    X, groups = own_features(table).to_numpy(), table.group.to_numpy()
    held = train & (groups % 5 == 0)
    effects = gpboost.GPModel(group_data=groups[train & ~held], likelihood=likelihood)
    effects.set_prediction_data(group_data_pred=groups[held])
    data = gpboost.Dataset(X[train & ~held], y[train & ~held])
    trees = gpboost.train(
        {"learning_rate": 0.1, "max_depth": 3, "min_data_in_leaf": 30, "verbose": -1},
        data,
        gp_model=effects,
        num_boost_round=300,
        valid_sets=data.create_valid(X[held], y[held]),
        early_stopping_rounds=20,
        verbose_eval=False,
    )
    fixed = trees.predict(X, ignore_gp_model=True, pred_latent=True)

    def predict(rows):
        known, owners = earlier_rows(table, rows)
        return gpboost.GPModel(group_data=owners, likelihood=likelihood).predict(
            y=y[known],
            offset=fixed[known],
            cov_pars=np.ravel(effects.get_cov_pars()),
            group_data_pred=np.arange(len(rows)),
            offset_pred=fixed[rows],
            predict_var=True,
            predict_response=True,
        )

    return predict


def gpboost_by_class(table, train, ordered):
    """GPBoost has no likelihood for many classes, so each is set against the rest."""
    classes = np.unique(table.target)
    models = [
        trees_and_intercepts(table, (table.target == k).to_numpy(float), train, "bernoulli_logit")
        for k in classes[len(classes) == 2 :]
    ]

    def predict(rows):
        proba = np.column_stack([model(rows)["mu"] for model in models])
        return np.c_[1 - proba, proba] if len(models) == 1 else proba / proba.sum(1, keepdims=True)

    return predict


def gpboost_for_quantiles(table, train, ordered):
    """The target is standardised, since the size of GPBoost's steps depends on its units."""
    y = table.target.to_numpy(float)
    mean, deviation = y[train].mean(), y[train].std()
    model = trees_and_intercepts(table, (y - mean) / deviation, train, "gaussian")

    def predict(rows):
        moments = model(rows)
        centres, spreads = moments["mu"][:, None], np.sqrt(moments["var"])[:, None]
        return mean + deviation * norm.ppf(LEVELS, centres, spreads)

    return predict
