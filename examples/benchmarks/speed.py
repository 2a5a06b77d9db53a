"""Speed and memory, as ratios within one run. Keep the machine otherwise idle."""

import copy
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import psutil
import torch
from _baselines import stock_transformer
from _measure import risk_and_seconds, seconds
from _report import Report
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from sklearn_icl import (
    FewShotClassifier,
    FewShotRegressor,
    ICLTransformerClassifier,
    make_prompts,
    split_prompts,
)

# The bare loop has to make the very steps of a fit, so it borrows the fit's batches.
from sklearn_icl.estimators._train.batches import BatchBuilder
from sklearn_icl.nn import Prompts
from sklearn_icl.prompts._examples import Examples
from sklearn_icl.tasks import GaussianMixtureTasks

report = Report(__doc__)
tasks = GaussianMixtureTasks()
MANY = report.size(1_000_000, 5_000)


def ours(max_steps="auto", **parameters):
    steps = report.size(max_steps, 2)
    return ICLTransformerClassifier(max_steps=steps, random_state=0, **parameters)


def against_stock():
    T, stock, model = MANY // 100, stock_transformer(tasks, max_epochs=report.size(None, 1)), ours()
    ours(1).fit(*tasks.sample(100, 12, 0))  # torch loads parts of itself on first use
    goal, stock_time = risk_and_seconds(stock, tasks, T, 12)
    risk, time = risk_and_seconds(model, tasks, T, 12)
    yield "default fit, T = 10,000", f"{time / stock_time:.2f} of stock's time"
    yield "its KL risk", f"{risk:.4f}; stock has {goal:.4f}"
    for steps in report.size((5, 10, 20, 40, 80), (2,)):
        risk, time = risk_and_seconds(ours(steps), tasks, T, 12)
        if risk <= goal:
            break
    yield (
        f"a whole fit of {steps} steps, with KL {risk:.4f}",
        f"{time / stock_time:.3f} of stock's time",
    )

    X, _ = tasks.sample(MANY // 10, 12, 2)
    times = [[seconds(each.predict_proba, X) for each in (stock, model)] for _ in range(2)]
    stock_time, time = np.min(times, axis=0)
    yield "`predict_proba`, 100,000 prompts", f"{stock_time / time:.1f} times stock's rate"
    context, labels, queries = split_prompts(X)
    shared = make_prompts(context[0], labels[0], queries, classes=range(3))
    ratio = time / seconds(model.predict_proba, shared)
    yield "the same with one context for all", f"{ratio:.1f} times faster again"


def bare_loop(module, X, y, n_steps):
    context, labels, queries = split_prompts(X, n_context=12, n_classes=3)
    features = np.concatenate([context, queries[:, None]], axis=1, dtype=np.float32)
    examples = Examples(features, np.eye(3, dtype=bool)[np.c_[labels, y]], np.ones(len(y)))
    builder = BatchBuilder(n_targets=13, shorten_contexts=True)
    parameters, rng = list(module.parameters()), np.random.default_rng(0)
    optimizer = torch.optim.AdamW(parameters, 0.003, fused=True)
    average = [each.detach().clone() for each in parameters]
    for _ in range(n_steps):
        x, _ = builder.batch(examples.take(rng.integers(len(y), size=32)), rng)
        log_proba = module(Prompts(x["features"], x["labels"], x["targets"][0], x["visible"]))
        optimizer.zero_grad()
        (-(log_proba * x["answers"]).sum() / 32).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.step()
        torch.optim.swa_utils.get_ema_multi_avg_fn(0.99)(average, parameters, None)


def skorch_overhead():
    X, y = tasks.sample(2_000, 12, 0)
    model = ours(
        100, parts=["rules"], exchangeable=True, symmetric_classes=True, validation_fraction=None
    )
    ratios = [
        seconds(model.fit, X, y)
        / seconds(bare_loop, copy.deepcopy(model.module_), X, y, model.max_steps)
        for _ in range(report.size(5, 1))
    ]
    yield "`fit` against its steps in a bare torch loop", f"{np.median(ratios):.2f} times as long"


def parallel_search():
    X, y = tasks.sample(2_000, 12, 0)
    grid = {"width": [16, 32], "depth": [1, 2]}
    search = GridSearchCV(ours(150), grid, cv=2, refit=False, n_jobs=2)
    with parallel_config("loky", inner_max_num_threads=1):
        cold, *warm = (seconds(search.fit, X, y) for _ in range(3))
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        serial = min(seconds(search.set_params(n_jobs=1).fit, X, y) for _ in range(2))
    torch.set_num_threads(n_threads)
    yield (
        "a search of 8 short fits, `n_jobs=2` against one thread",
        f"{serial / min(warm):.2f} times faster; {serial / cold:.2f} counting the workers' start",
    )


def memory_and_seconds(function, *arguments):
    """Return the peak resident memory above the starting level, in bytes, and the time taken."""
    process, done = psutil.Process(), threading.Event()
    levels = [process.memory_info().rss]

    def watch():
        while not done.wait(0.01):
            levels.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    time = seconds(function, *arguments)
    done.set()
    return max(levels) - levels[0], time


def sampling():
    memory, time = memory_and_seconds(tasks.sample, MANY, 12, 0)
    ratio = memory / (MANY * 91 * 8)
    return [("sampling a million prompts", f"{time:.1f} s, {ratio:.2f} times the result's memory")]


def fitting_and_predicting(n_prompts):
    model = ours(30).fit(*tasks.sample(100, 12, 0))
    X, y = np.empty((n_prompts, 91), np.float32), np.empty(n_prompts, int)
    for start in range(0, n_prompts, 500):
        X[start : start + 500], y[start : start + 500] = tasks.sample(500, 12, start)
    predicting, _ = memory_and_seconds(model.predict_proba, X)
    fitting, _ = memory_and_seconds(model.fit, X, y)
    return [
        (f"`predict_proba`, {n_prompts:,} prompts", f"{predicting / 1e6:.0f} MB, result included"),
        (f"`fit`, {n_prompts:,} prompts", f"{1 + fitting / X.nbytes:.2f} times X, X included"),
    ]


def large_table(Model):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(MANY, 6))).add_prefix("x")
    table["customer"] = rng.integers(MANY // 20, size=MANY)
    table["shop"] = rng.choice(list("abcdef"), MANY)
    table["product"] = np.char.add("product ", rng.integers(5_000, size=MANY).astype(str))
    y = rng.normal(table.x0 + rng.normal(size=MANY // 20)[table.customer])
    y = np.digitize(y, [-1, 1]) if Model is FewShotClassifier else y
    model, before = Model(ours(), group="customer"), psutil.Process().memory_info().rss
    memory, time = memory_and_seconds(model.set_params(random_state=0).fit, table, y)
    scattered, whole_groups = table[: MANY // 20], table[table.customer < MANY // 400]
    rates = [len(rows) / seconds(model.predict, rows) for rows in (scattered, whole_groups)]
    adding = min(seconds(model.with_context, table[:1], y[:1]) for _ in range(10))
    predicting = min(seconds(model.predict, table[:1]) for _ in range(10))
    return [
        (
            f"`{Model.__name__}`, a million rows in 50,000 groups",
            f"fits in {time:.0f} s, the process peaking at {(before + memory) / 1e9:.1f} GB",
        ),
        ("its predictions, about one query a group", f"{rates[0]:,.0f} rows a second"),
        ("its predictions, about 20 queries a group", f"{rates[1]:,.0f} rows a second"),
        ("adding one row; predicting one row", f"{1e3 * adding:.0f} ms; {1e3 * predicting:.0f} ms"),
    ]


def in_new_process(function, *arguments):
    """Memory freed earlier would be used again, and hide what a call needs."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    results = [*against_stock(), *skorch_overhead(), *parallel_search(), *in_new_process(sampling)]
    for n_prompts in report.size((MANY // 10, MANY), (MANY,)):
        results += in_new_process(fitting_and_predicting, n_prompts)
    for Model in (FewShotClassifier, FewShotRegressor):
        results += in_new_process(large_table, Model)
    report.table("speed", [{"measure": measure, "result": result} for measure, result in results])
