"""What becomes of a model that was stored with one of the first default networks."""

from pathlib import Path

import pytest

from sklearn_icl import load

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize(
    ("file", "as_stored", "refitted"),
    [
        ("more_of_format_3/class_StandardMLP", "StandardMLP", "StandardMLP"),
        ("format_1/mlp", "StandardMLP", "EvidenceMLP"),
    ],
)
def test_a_new_fit_keeps_the_network_only_if_it_was_named(file, as_stored, refitted, prompts):
    model = load(STORED / f"{file}.safetensors")
    assert type(model.module_).__name__ == as_stored
    assert type(model.set_params(max_steps=2).fit(*prompts).module_).__name__ == refitted
    model.set_params(architecture="standard").fit(*prompts)
    assert type(model.module_).__name__ == "EvidenceMLP"
