"""Every kind of fit finds its own checkpoint again."""

import numpy as np
import pandas as pd
import pytest
from pools import pool
from skorch.callbacks import Callback

from sklearn_icl import FewShotClassifier, FewShotRegressor, ICLMLPClassifier
from sklearn_icl.tasks import EpisodeTasks, GaussianMixtureTasks

EPISODES, MIXTURES = EpisodeTasks(*pool(), n_classes=4), GaussianMixtureTasks(2, 3)
ROWS, NOISE = np.arange(200), np.random.default_rng(0).normal(size=(2, 200))
TABLE = pd.DataFrame({"id": ROWS % 20, "day": ROWS // 20, "item": ROWS % 7, "x": NOISE[0]})
ONE = {"group": "id", "n_members": 1, "random_state": 0}
FITS = {
    "prompts": lambda net: net.fit(*MIXTURES.sample(60, 4, random_state=0)),
    "a family": lambda net: net.fit_tasks(MIXTURES, n_context=4),
    "episodes": lambda net: net.fit_tasks(EPISODES, n_context=12),
    "prompts of episodes": lambda net: net.fit(*EPISODES.sample(200, 12, random_state=0)),
    "a table": lambda net: FewShotClassifier(net, **ONE).fit(TABLE, NOISE[1] > 0),
    "a table in time": lambda net: FewShotRegressor(net, order="day", crossed="item", **ONE).fit(
        TABLE, NOISE[1]
    ),
}


class Steps(Callback):
    count = 0  # of all copies

    def on_batch_end(self, net, training=None, **kwargs):
        Steps.count += training


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_a_repeated_fit_takes_no_step(fit, tmp_path):
    options = {"width": 4, "max_steps": 2, "checkpoint": tmp_path, "random_state": 0}
    models, counts = [], []  # the first model stays, so that the second has other addresses
    for _ in range(2):
        Steps.count = 0
        models.append(fit(ICLMLPClassifier(skorch_callbacks=[Steps()], **options)))
        counts.append(Steps.count)
    assert counts[0] > 0 == counts[1]
