"""GPBoost as an expert would set it up, for the tables of `_history_peers`.

Each group has a random intercept, the advised random slopes, and a Gaussian process in time where
that helps. A model with linear fixed effects is averaged with one that has boosted trees.
"""

import gpboost
import numpy as np
from _history_peers import LEVELS, earlier_rows, own_features
from scipy.stats import norm


def trees(X, y, groups, train, likelihood):
    """Return boosted fixed effects; their number is chosen on a fifth of the training groups."""
    held = train & (groups % 5 == 0)
    effects = gpboost.GPModel(group_data=groups[train & ~held], likelihood=likelihood)
    effects.set_prediction_data(group_data_pred=groups[held])
    data = gpboost.Dataset(X[train & ~held], y[train & ~held])
    model = gpboost.train(
        {"learning_rate": 0.1, "max_depth": 3, "min_data_in_leaf": 30, "verbose": -1},
        data,
        gp_model=effects,
        num_boost_round=300,
        valid_sets=data.create_valid(X[held], y[held]),
        early_stopping_rounds=20,
        verbose_eval=False,
    )
    return model.predict(X, ignore_gp_model=True, pred_latent=True)


def independent_columns(X, train):
    """Return an orthogonal basis with a constant, since dummies and differences are collinear."""
    centred = (X - X[train].mean(0)) / (X[train].std(0) + 1e-9)
    _, sizes, axes = np.linalg.svd(centred[train] / train.sum() ** 0.5, full_matrices=False)
    return np.c_[np.ones(len(X)), centred @ axes[sizes > 1e-3].T / sizes[sizes > 1e-3]]


def mixed_models(table, y, train, ordered, advice, likelihood):
    """Return a function from row numbers to the two models' means and variances."""
    own = own_features(table, advice)
    boosted = trees(own.to_numpy(), y, table.group.to_numpy(), train, likelihood)[:, None]
    designs = [independent_columns(X, train) for X in (own.to_numpy(), boosted)]
    designs = designs[:1] if advice.is_linear else designs
    slopes = own.filter(regex=advice.slopes)
    slopes = ((slopes - slopes[train].mean()) / slopes[train].std()).to_numpy()
    models = [
        with_effects(table, y, train, designs, slopes, likelihood, in_time)
        for in_time in sorted({False, ordered})
    ]
    some = np.random.default_rng(0).permutation(np.flatnonzero(train))[:2000]
    return min(models, key=lambda model: sum(((y[some] - x["mu"]) ** 2).sum() for x in model(some)))


def with_effects(table, y, train, designs, slopes, likelihood, in_time):
    groups, times = table.group.to_numpy(), table.time.to_numpy(float)[:, None]

    def structure(rows, owners, suffix=""):
        parts = {"group_data": owners}
        if slopes.shape[1]:
            parts["group_rand_coef_data"] = slopes[rows]
        if in_time:
            parts |= {"gp_coords": times[rows], "cluster_ids": owners}
        return {name + suffix: each for name, each in parts.items()}

    def effects(rows, owners):
        return gpboost.GPModel(
            **structure(rows, owners),
            ind_effect_group_rand_coef=[1] * slopes.shape[1] or None,
            cov_function="exponential",
            likelihood=likelihood,
            matrix_inversion_method="cholesky",
        )

    fitted = []
    for X in designs:
        model = effects(train, groups[train]).fit(y[train], X[train])
        fitted.append((X @ np.ravel(model.get_coef()), np.ravel(model.get_cov_pars())))

    def predict(rows):
        known, owners = earlier_rows(table, rows)
        asked = structure(rows, np.arange(len(rows)), "_pred") | {"predict_var": True}
        return [
            effects(known, owners).predict(
                y=y[known], offset=fixed[known], cov_pars=pars, offset_pred=fixed[rows], **asked
            )
            for fixed, pars in fitted
        ]

    return predict


def gpboost_by_class(table, train, ordered, advice):
    """GPBoost has no likelihood for many classes, so each is set against the rest."""
    classes = np.unique(table.target)
    indicators = [(table.target == k).to_numpy(float) for k in classes[len(classes) == 2 :]]
    models = [mixed_models(table, y, train, ordered, advice, "bernoulli_logit") for y in indicators]

    def predict(rows):
        proba = np.mean([[each["mu"] for each in model(rows)] for model in models], axis=1).T
        return np.c_[1 - proba, proba] if len(models) == 1 else proba / proba.sum(1, keepdims=True)

    return predict


def gpboost_for_quantiles(table, train, ordered, advice):
    """The target is standardised, since the size of GPBoost's steps depends on its units."""
    y = advice.forward(table.target.to_numpy(float))
    mean, deviation = y[train].mean(), y[train].std()
    model = mixed_models(table, (y - mean) / deviation, train, ordered, advice, "gaussian")

    def predict(rows):
        both = [norm.ppf(LEVELS[:, None], each["mu"], each["var"] ** 0.5) for each in model(rows)]
        return advice.back(mean + deviation * np.mean(both, axis=0).T, table.target[train])

    return predict
