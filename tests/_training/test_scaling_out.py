"""Memory maps, streams and clusters."""

import tracemalloc

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

from sklearn_icl import ICLMLPClassifier, make_truncated_kl_scorer
from sklearn_icl.experiments import risk_vs_tasks


def test_a_memory_map_is_read_in_place(tasks, tmp_path):
    X, y = tasks.sample(2_000, 12, random_state=0)
    mapped = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", X.dtype, (400_000, X.shape[1]))
    mapped.reshape(200, *X.shape)[:] = X
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = ICLMLPClassifier(width=2, max_steps=2, validation_fraction=None, random_state=0)
    model.fit(X, y)  # so that imports are not counted
    tracemalloc.start()
    model.fit(mapped, np.tile(y, 200))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < mapped.nbytes / 3  # a float32 copy would be a half


@pytest.mark.slow
def test_a_dask_cluster_gives_the_serial_results(tasks, prompts):
    distributed = pytest.importorskip("distributed")
    model = ICLMLPClassifier(width=4, max_steps=6, random_state=0)

    def results(n_jobs):
        scorer = make_truncated_kl_scorer(oracle=tasks.bayes_proba)
        search = GridSearchCV(model, {"depth": [1, 2]}, scoring=scorer, cv=2, n_jobs=n_jobs)
        curve = risk_vs_tasks(model, tasks, n_tasks=[60, 90], n_context=3, n_seeds=1, n_jobs=n_jobs)
        return [*search.fit(*prompts).cv_results_["mean_test_score"], *curve["risk"]]

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(1, threads_per_worker=2, processes=True, **loopback) as cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config(backend="dask"),
    ):
        on_the_cluster = results(n_jobs=2)
    assert stream.data
    assert_array_equal(on_the_cluster, results(n_jobs=1))
