"""What an expert would try on one small table, in families of which the best member counts."""

from functools import partial

import numpy as np
from scipy.stats import norm
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ARDRegression, BayesianRidge, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler

LEVELS = np.arange(0.05, 1, 0.05)


def as_matrices(examples, queries):
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
        sparse_threshold=0,
    )
    return encoder.fit_transform(examples), encoder.transform(queries)


def probabilities(model, examples, y, queries):
    return clone(model).fit(examples, y).predict_proba(queries)


def normal_quantiles(model, examples, y, queries):
    mean, deviation = clone(model).fit(examples, y).predict(queries, return_std=True)
    return norm.ppf(LEVELS, mean[:, None], deviation[:, None])


def forest_quantiles(Forest, examples, y, queries):
    """The errors out of bag give the spread."""
    forest = Forest(bootstrap=True, oob_score=True, random_state=0).fit(examples, y)
    return forest.predict(queries)[:, None] + np.quantile(y - forest.oob_prediction_, LEVELS)


def on_both_scales(method, models):
    """A positive target is also modelled by its logarithm."""

    def of_logarithm(model, examples, y, queries):
        return np.exp(method(model, examples, np.log(y), queries))

    return [partial(each, model) for each in (method, of_logarithm) for model in models]


def unskewed(model):
    return make_pipeline(PowerTransformer(), model)


KERNEL = 1.0 * Matern(5, nu=2.5) + 0.05 * DotProduct(1, "fixed") + WhiteKernel(0.2)
LOGISTIC = [LogisticRegression(C=C, max_iter=1000) for C in (0.03, 0.1, 0.3, 1, 10, 100)]
LASSO = [LogisticRegression(C=C, l1_ratio=1, solver="saga", random_state=0) for C in (0.3, 1)]
LINEAR = [BayesianRidge(), ARDRegression()]
CLASSIFIERS = {
    "logistic regression": [
        partial(probabilities, each) for each in [*LOGISTIC, *LASSO, *map(unskewed, LOGISTIC)]
    ],
    "forests": [
        partial(probabilities, Forest(min_samples_leaf=size, random_state=0))
        for Forest in (RandomForestClassifier, ExtraTreesClassifier)
        for size in (1, 3)
    ],
    "boosting": [
        partial(
            probabilities,
            GradientBoostingClassifier(n_estimators=n, max_depth=2, subsample=0.7, random_state=0),
        )
        for n in (15, 50)
    ],
}
REGRESSORS = {
    "Bayesian linear": on_both_scales(normal_quantiles, [*LINEAR, *map(unskewed, LINEAR)]),
    "forests": on_both_scales(forest_quantiles, [RandomForestRegressor, ExtraTreesRegressor]),
    "Gaussian process": on_both_scales(
        normal_quantiles, [GaussianProcessRegressor(KERNEL, normalize_y=True)]
    ),
}
