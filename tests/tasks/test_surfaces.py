"""The surfaces on which HolderMixtureTasks puts its features."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from sklearn_icl.tasks import HolderMixtureTasks


@pytest.mark.parametrize(("p", "r"), [(2, 1), (3, 1), (12, 1), (7, 2)])
@pytest.mark.parametrize("coiled", [False, True])
def test_a_linear_map_recovers_the_position_unless_the_surface_is_coiled(p, r, coiled):
    tasks = HolderMixtureTasks(p, intrinsic_dimension=r, coiled=coiled)
    positions = np.random.default_rng(0).random((2000, r))
    features = tasks._features(positions)
    assert ((features >= 0) & (features <= 1)).all()
    assert_allclose(tasks._positions(features), positions, atol=1e-9)
    explained = LinearRegression().fit(features, positions).score(features, positions)
    assert explained < 0.5 if coiled else explained > 0.999999


def test_a_coil_needs_two_features_for_each_dimension():
    with pytest.raises(ValueError, match="at most n_features / 2"):
        HolderMixtureTasks(3, intrinsic_dimension=2, coiled=True)
