"""The skorch net that trains a prompt network."""

from contextlib import nullcontext
from typing import Any

import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import LRScheduler
from skorch.utils import to_device
from torch import Tensor, nn

from ..nn import Histories, HistoryQuantiles, PromptNetwork, Prompts, seeded
from .batches import Batches, TrainingBatches
from .losses import WeightedLogLoss, WeightedPinballLoss
from .user_callbacks import CtrlC, fast_forward, marked_ctrl_c


class PromptNet(NeuralNetClassifier):
    """A skorch classifier whose batches hold several targets a prompt.

    The module's output for a batch is a pair. Its first item, which is what skorch's scoring
    callbacks read, holds the queries' log-probabilities; its second, those of all targets.
    """

    seeds_global_generator_ = False  # users' modules draw from it, as in dropout
    stopped_by_: str | None = None  # the name of the callback that ended the run
    interrupted_ = False

    @classmethod
    def around(cls, network: PromptNetwork, *, device: str = "cpu", **settings: Any) -> "PromptNet":
        head: dict[str, Any] = {"criterion": WeightedLogLoss, "predict_nonlinearity": torch.exp}
        if isinstance(network, HistoryQuantiles):
            head = {"criterion": WeightedPinballLoss, "predict_nonlinearity": None}
            head["criterion__unit"] = float(network.unit)
        return cls(
            network,
            **head,
            optimizer=torch.optim.AdamW,
            optimizer__betas=(0.9, 0.99),
            optimizer__fused=torch.device(device).type in ("cpu", "cuda"),
            classes=list(range(network.n_classes)),
            train_split=None,
            device=device,
            # Accuracy on every epoch would cost more than it tells; users can add it back.
            callbacks__valid_acc=None,
            **{"verbose": 0, **settings},
        ).initialize()

    def infer(self, x: Any, **fit_params: Any) -> Any:
        if not isinstance(x, dict):
            return super().infer(x, **fit_params)
        if "latest" in x:  # each row of a history is a query
            log_proba = self.module_(Histories(*(x[f].to(self.device) for f in Histories._fields)))
            return log_proba, log_proba[:, None]
        seed, x = int(x["seed"][0]), to_device(x, self.device)
        prompts = Prompts(x["features"], x["labels"], x["targets"][0], x["visible"])
        with seeded(seed, self.device) if self.seeds_global_generator_ else nullcontext():
            log_proba = self.module_(prompts)
        return log_proba[:, 0], log_proba

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Tensor:
        if isinstance(X, dict):
            return self.criterion_(y_pred[1], X["answers"].to(self.device))
        slots = torch.as_tensor(y_true, device=self.device).long()
        return self.criterion_(y_pred, nn.functional.one_hot(slots, y_pred.shape[1]))

    def get_params_for_optimizer(self, prefix: str, named_parameters: Any) -> Any:
        """Decay the matrices only: scales, thresholds and biases have no reason to be small."""
        parameters = [parameter for _, parameter in named_parameters]
        matrices = {"params": [each for each in parameters if each.ndim > 1], "rate_factor": 1}
        factor = self.module_.training_defaults.scale_rate_factor
        scales = {
            "params": [each for each in parameters if each.ndim <= 1],
            "rate_factor": factor,
            "lr": factor * self.lr,
            "weight_decay": 0.0,
        }
        return ([matrices, scales],), {"lr": self.lr, **self.get_params_for(prefix)}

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
                else:
                    getattr(callback, method_name)(self, **kwargs)
            except KeyboardInterrupt as error:
                self.stopped_by_ = None if isinstance(error, CtrlC) else name
                raise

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
