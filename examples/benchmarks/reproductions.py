"""Regenerate the manual's page "Published results, reproduced". A killed run resumes."""

import numpy as np
from _page import Page
from _reproductions import equal_compute, memory_or_context, sudden_learning, task_diversity


def check_memory_or_context(page, accuracy):
    by_test = accuracy.unstack(["test", "estimator"])
    context, memory = by_test["in context"], by_test["in weights"]
    few, many = ("n_clusters", 8), ("n_clusters", 512)
    page.states("Both networks memorise 8 clusters", (memory.loc[few] > 0.95).all())
    page.states("read the context with 512", (context.loc[many] > 0.95).all())
    page.states("neither learns from the context", (context.loc["bursty_share", 0] < 0.15).all())
    reads = (context > memory).loc["n_clusters"]
    page.states("between 32 and 64 clusters", (reads.vanilla == (reads.index >= 64)).all())
    page.states("between 128 and 512", (reads.interleaved == (reads.index >= 512)).all())
    passes = np.minimum(context, memory).loc["zipf_exponent", 2] > 0.75
    page.states("neither passes both tests", not passes.any())


def check_sudden_learning(page, accuracy):
    interleaved = accuracy["interleaved"]
    is_flat = ((interleaved.loc[30:80] - 0.5).abs() < 0.1).all(axis=None)
    page.states("has that plateau", is_flat and (interleaved.iloc[-1] > 0.9).all())
    page.states("passes 90% within 50 steps", (accuracy["vanilla"].loc[:50].max() > 0.9).all())


def check_equal_compute(page, risks, guessing):
    risks = risks.unstack()
    narrow, gaussian = "MLP, width 128", "Gaussian mixtures"
    page.states("the narrower MLP is ahead at every", (risks[narrow] < risks.interleaved).all())
    stays = risks.interleaved[gaussian] > 0.99 * guessing[gaussian]
    page.states("never leaves guessing on the Gaussian", stays.all())
    leads, matching = risks.idxmin(axis=1) == "vanilla", risks.loc["cluster matching"]
    others = [("cluster matching", matching.index[-1])]
    page.states("leads everywhere but at the largest", leads.index[~leads].tolist() == others)
    guesses = matching.filter(like="MLP") > np.log(2)
    expected = [[True, True], [False, True], [False, False]]
    page.states("neither MLP has learned at the smallest", guesses.to_numpy().tolist() == expected)


def check_task_diversity(page, risks):
    small, large = risks.query("pool_size <= 8"), risks.query("pool_size >= 128")
    page.states("is close to the pool's oracle", (small.risk_pool < 0.05).all())
    page.states("worse than guessing on new tasks", (small.risk_prior > small.guessing_risk).all())
    page.states(
        "less than half that oracle's", (large.risk_prior < large.pool_oracle_risk / 2).all()
    )


page = Page("reproductions", __doc__)
check_memory_or_context(page, memory_or_context(page))
check_sudden_learning(page, sudden_learning(page))
check_equal_compute(page, *equal_compute(page))
check_task_diversity(page, task_diversity(page))
page.write()
