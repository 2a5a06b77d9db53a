import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from sklearn_icl import split_prompts
from sklearn_icl.tasks import EmbeddingTasks

LABELS = np.arange(4).repeat(10)


def test_a_task_keeps_its_classes_from_draw_to_draw_and_another_task_has_others():
    tasks, scores = EmbeddingTasks(48, 4), []
    for task in range(30):
        peer = KNeighborsClassifier(1).fit(tasks.draw_rows(task, LABELS, 0), LABELS)
        scores.append([peer.score(tasks.draw_rows(each, LABELS, 1), LABELS) for each in (task, 99)])
    same, other = np.mean(scores, axis=0)
    assert same > 0.55
    assert abs(other - 0.25) < 0.06


@pytest.mark.parametrize("n_features", [1, 3, 200])
def test_prompts_are_finite_and_repeatable(n_features):
    tasks = EmbeddingTasks(n_features, 3)
    X, y = tasks.sample(40, 5, random_state=0)
    assert np.isfinite(X).all()
    assert split_prompts(X, n_classes=3, n_context=5)[0].shape == (40, 5, n_features)
    assert set(y) == {0, 1, 2}
    assert_array_equal(tasks.sample(40, 5, random_state=0)[0], X)


def test_a_label_of_no_class_is_refused():
    with pytest.raises(ValueError, match="from -1 to 3"):
        EmbeddingTasks(8, 4).draw_rows(0, [0, 4])
