"""How long a fit with max_steps="auto" goes on."""

import pytest
import torch
from numpy.testing import assert_array_equal
from skorch.callbacks import Callback

from sklearn_icl import ICLMLPClassifier
from sklearn_icl.nn import PromptNetwork, TrainingDefaults

PLANNED = 100  # for 400 prompts


class Scripted(PromptNetwork):
    """Reads the answer off the query, with a confidence that a script gives for each step."""

    training_defaults = TrainingDefaults(steps_per_root_prompt=5, spare_share=1)

    def __init__(self, n_features, n_classes, n_context, width, depth):
        super().__init__(n_features, n_classes)
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.register_buffer("step", torch.zeros(()))

    def logits(self, prompts):
        self.step += self.training
        answer = prompts.features[:, -1:, :1] * torch.tensor([-1, 1])
        return answer * self.confidence(float(self.step)) + 0 * self.weight


def fitted(confidence, **parameters):
    generator = torch.Generator().manual_seed(0)
    tokens = torch.zeros(400, 2, 3)
    tokens[:, 0] = torch.tensor([0.3, 1, 0])
    tokens[:, 0, 0] = torch.linspace(0, 1, 400)  # or the prompts would be copies of two
    tokens[:, 1, 0] = 2.0 * torch.randint(2, (400,), generator=generator) - 1
    model = ICLMLPClassifier(
        architecture=type("Network", (Scripted,), {"confidence": staticmethod(confidence)}),
        n_context=1,
        exchangeable=False,
        symmetric_classes=False,
        validation_fraction=0.5,
        batch_size=4,
        random_state=0,
    )
    return model.set_params(**parameters).fit(tokens.flatten(1), (tokens[:, 1, 0] > 0).long())


def n_steps(model):
    return sum(model.history_[:, "train_batch_count"])


def rising(step):
    return step / 200


def test_a_fit_that_has_converged_takes_no_further_steps():
    assert n_steps(fitted(lambda step: 1.0)) == PLANNED


def test_a_fit_that_is_still_learning_goes_on_up_to_the_limit():
    assert n_steps(fitted(rising)) == 2 * PLANNED


def test_a_plateau_at_chance_is_waited_out():
    model = fitted(lambda step: 2.0 * (step > 1.5 * PLANNED))
    assert model.history_[-1, "valid_loss"] < 0.1


def test_patience_does_not_run_out_on_a_plateau():
    assert n_steps(fitted(lambda step: 0.0, max_steps=500)) == 500
    assert n_steps(fitted(lambda step: 1.0, max_steps=500)) < 300


@pytest.mark.parametrize("parameters", [{"max_steps": PLANNED}, {"validation_fraction": None}])
def test_given_steps_or_no_held_out_prompts_are_never_exceeded(parameters):
    assert n_steps(fitted(rising, **parameters)) == PLANNED


class Crash(Callback):
    armed = False

    def on_epoch_begin(self, net, **kwargs):
        if Crash.armed and len(net.history) == 5:
            raise MemoryError


class Rates(Callback):
    def on_batch_end(self, net, **kwargs):
        net.history.record("rate", net.optimizer_.param_groups[0]["lr"])


def test_an_extended_fit_resumes_to_the_same_schedule(tmp_path, monkeypatch):
    callbacks = {"skorch_callbacks": [Rates(), Crash()]}
    monkeypatch.setattr(Crash, "armed", True)
    with pytest.raises(MemoryError):
        fitted(rising, checkpoint=tmp_path, **callbacks)
    monkeypatch.setattr(Crash, "armed", False)
    resumed, whole = fitted(rising, checkpoint=tmp_path, **callbacks), fitted(rising, **callbacks)
    assert len(list(tmp_path.iterdir())) == 1
    assert_array_equal(resumed.history_[:, "rate"], whole.history_[:, "rate"])
