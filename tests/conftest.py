import signal

import numpy as np
import pytest
import torch
from hypothesis import settings
from threadpoolctl import threadpool_limits

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier
from sklearn_icl._support.texts.encoder import TextEncoder
from sklearn_icl.tasks import GaussianMixtureTasks

# The suite runs one process a core, and its problems are too small to gain from threads.
torch.set_num_threads(1)
threadpool_limits(1, "blas")
# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_runtest_setup():
    """An estimator without a `random_state` takes its seed from NumPy's global generator."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(params=[ICLTransformerClassifier, ICLMLPClassifier], ids=["transformer", "mlp"])
def Classifier(request):
    return request.param


@pytest.fixture
def quick(Classifier):
    """A classifier that trains in a fraction of a second."""
    return Classifier(width=8, depth=1, max_steps=4, random_state=0)


@pytest.fixture(scope="session")
def tasks():
    return GaussianMixtureTasks(n_features=2, n_classes=3)


@pytest.fixture
def prompts(tasks):
    """200 prompts of 5 examples: 30 columns, with label slots at 2 to 4, 7 to 9 and so on."""
    return tasks.sample(200, n_context=5, random_state=0)


@pytest.fixture(scope="session")
def default_encoder():
    """Skips a test where the default encoder is neither on disk nor to be downloaded."""
    try:
        TextEncoder(None)(["a text"])
    except ValueError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        pytest.skip(str(error))
