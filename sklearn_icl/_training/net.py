"""The skorch net that runs the loop, and what it asks of a criterion."""

import itertools
from collections import defaultdict
from typing import Any

import torch
from skorch import NeuralNet, NeuralNetClassifier
from skorch.callbacks import LRScheduler
from torch import Tensor, nn

from ..nn._base import Network
from .batches import Batches, TrainingBatches
from .user_callbacks import CtrlC, fast_forward, marked_ctrl_c


class Criterion(nn.Module):
    """Knows how to give a batch to a network, and how to score the result."""

    n_classes: int | None = None  # if the network gives their log-probabilities
    guessing_loss: float

    def run(self, network: Any, inputs: Any, device: str) -> Any:
        """Return the network's output. Of a tuple, skorch takes the first item as prediction."""
        raise NotImplementedError

    def forward(self, output: Any, inputs: Any, targets: Any) -> Tensor:
        raise NotImplementedError


def skorch_net(network: Network, criterion: Criterion, *, device: str = "cpu", **more: Any) -> Any:
    kind, settings = Net, {"verbose": 0, **more}
    if criterion.n_classes is not None:
        kind = ClassifierNet
        settings["classes"] = list(range(criterion.n_classes))
        settings["predict_nonlinearity"] = torch.exp
        settings["callbacks__valid_acc"] = None  # on every epoch it costs more than it tells
    return kind(
        network,
        criterion=criterion,
        optimizer=torch.optim.AdamW,
        optimizer__betas=(0.9, 0.99),
        optimizer__fused=torch.device(device).type in ("cpu", "cuda"),
        train_split=None,
        device=device,
        **settings,
    ).initialize()


class Net(NeuralNet):
    """A skorch net that takes whole batches, and tells a callback's stop from Ctrl-C."""

    stopped_by_: str | None = None  # the name of the callback that ended the run
    interrupted_ = False

    def infer(self, x: Any, **fit_params: Any) -> Any:
        return self.criterion_.run(self.module_, x, self.device)

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Tensor:
        loss = self.criterion_(y_pred, X, y_true)
        return loss.requires_grad_() if training else loss  # a callback may have frozen everything

    def get_params_for_optimizer(self, prefix: str, named_parameters: Any) -> Any:
        """Decay the matrices only: scales, thresholds and biases have no reason to be small."""
        settings = {"lr": self.lr, **self.get_params_for(prefix)}
        of_parts, members = settings.pop("of_parts", {}), defaultdict(list)
        for name, parameter in named_parameters:
            owner = name.partition(".")[0]
            members[owner if owner in of_parts else "", parameter.ndim > 1].append(parameter)
        groups = []
        for owner, is_matrix in itertools.product(["", *of_parts], [True, False]):
            factor, decay = of_parts.get(owner, (1, settings.get("weight_decay", 0.0)))
            if not is_matrix:
                defaults = self.module_.get_submodule(owner).training_defaults
                factor, decay = factor * defaults.scale_rate_factor, 0.0
            group = {"rate_factor": factor, "lr": factor * self.lr, "weight_decay": decay}
            groups.append(group | {"params": members[owner, is_matrix]})
        return (groups,), settings

    def check_data(self, X: Any, y: Any) -> None:
        if not isinstance(X, Batches):
            super().check_data(X, y)

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        if isinstance(X, TrainingBatches):
            return X, X.validation
        return super().get_split_datasets(X, y, **fit_params)

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        if isinstance(dataset, Batches):
            return dataset
        return super().get_iterator(dataset, training)

    def run_single_epoch(self, iterator: Any, *args: Any, **kwargs: Any) -> None:
        batches = iterator.next_epoch() if isinstance(iterator, TrainingBatches) else iterator
        super().run_single_epoch(batches, *args, **kwargs)

    def notify(self, method_name: str, **kwargs: Any) -> None:
        getattr(self, method_name)(self, **kwargs)
        for name, callback in self.callbacks_:
            try:
                if method_name == "on_train_begin" and isinstance(callback, LRScheduler):
                    fast_forward(callback, self, **kwargs)
                elif method_name != "on_epoch_end" or not self._lacks_score(callback, **kwargs):
                    getattr(callback, method_name)(self, **kwargs)
            except KeyboardInterrupt as error:
                self.stopped_by_ = None if isinstance(error, CtrlC) else name
                raise

    def _lacks_score(self, callback: Any, dataset_valid: Any = None, **kwargs: Any) -> bool:
        """With nothing held out, a callback that monitors a held-out score has nothing to do."""
        monitor = getattr(callback, "monitor", None)
        return (
            dataset_valid is None and isinstance(monitor, str) and monitor not in self.history[-1]
        )

    def fit_loop(self, X: Any, y: Any = None, epochs: int | None = None, **fit_params: Any) -> Any:
        """Callbacks end a run by raising KeyboardInterrupt, so skorch swallows a real Ctrl-C."""
        self.stopped_by_, self.interrupted_ = None, False
        try:
            with marked_ctrl_c():
                super().fit_loop(X, y, epochs, **fit_params)
        except KeyboardInterrupt:
            self.interrupted_ = self.stopped_by_ is None
            if self.history and not self.history[-1]["batches"]:
                self.history.pop()
        return self

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, **fit_params: Any) -> Any:
        super().partial_fit(X, y, classes, **fit_params)
        if self.interrupted_:
            raise KeyboardInterrupt
        return self


class ClassifierNet(Net, NeuralNetClassifier):
    """The same, for scoring callbacks that need ``predict`` and ``classes_``."""
