"""Timed fits with exact risks."""

import time

from sklearn_icl import truncated_kl


def seconds(function, *arguments, clock=time.perf_counter):
    start = clock()
    function(*arguments)
    return clock() - start


def risk_and_seconds(model, tasks, n_tasks, n_context, n_test=4000, seed=0):
    """Fit `model`, and return its KL risk on new prompts and the CPU seconds of the fit."""
    X, y = tasks.sample(n_tasks, n_context, random_state=2 * seed)
    fit_seconds = seconds(model.fit, X, y, clock=time.process_time)
    X_test, _ = tasks.sample(n_test, n_context, random_state=1)
    proba = model.predict_proba(X_test).astype(float)
    risk = truncated_kl(tasks.bayes_proba(X_test), proba / proba.sum(1, keepdims=True))
    return risk, fit_seconds
