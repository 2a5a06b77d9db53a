"""Every class that a pickle of an earlier release may name is still found."""

import pickle
from pathlib import Path

import pytest

NAMED = (Path(__file__).parents[1] / "stored" / "classes.txt").read_text().splitlines()


@pytest.mark.parametrize(("module", "name"), [line.split() for line in NAMED])
def test_a_class_is_found_where_a_release_had_it(module, name):
    assert pickle.loads(f"c{module}\n{name}\n.".encode()).__name__ == name


def test_other_modules_are_still_missing():
    with pytest.raises(ModuleNotFoundError):
        pickle.loads(b"csklearn_icl.few_shot._nothing\nNothing\n.")
