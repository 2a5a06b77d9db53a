"""The limits that define the paper's classes: the theory returns them, estimators obey them."""

from dataclasses import dataclass

from sklearn.base import BaseEstimator

from .class_names import StoredByName
from .parameters import check_integer, check_number
from .references import related


@related("architecture_report, sklearn_icl.theory.transformer_parameters", "liu")
@dataclass(eq=False, repr=False, kw_only=True)
class PaperConstraints(StoredByName, BaseEstimator):
    """Limits that keep a network with ``architecture="paper"`` in the classes of equations 3 and 5.

    They are enforced after every training step; the sparsity limits are approached gradually over
    the first half of the fit. A search can set them, as in ``constraints__max_nonzero``. The
    Lipschitz constants cannot be enforced; :func:`architecture_report` measures them.

    Parameters
    ----------
    weight_bound : float or None, default=1.0
        The bound on each weight and shift in layers 1 to L of the ReLU network. W_0 is free.
    max_nonzero : int, default=None
        S, the number of nonzero weights and shifts in the ReLU network, W_0 included.
    max_transformer_nonzero : int, default=None
        S1, the number of nonzero weights in the transformer, its output projection included.
    output_bound : float, default=None
        B1, the bound on the Euclidean norm of the transformer's output. It holds for every input,
        because the output is projected onto the ball of that radius.
    head_depth, head_width : int, default=None
        L and W of the ReLU network after the transformer; by default 1 and 32. The MLP classifier
        takes its L and W from `depth` and `width`.

    Examples
    --------
    >>> from sklearn_icl import ICLMLPClassifier, PaperConstraints
    >>> ICLMLPClassifier(architecture="paper", constraints=PaperConstraints(max_nonzero=200))
    ICLMLPClassifier(architecture='paper', constraints=PaperConstraints(max_nonzero=200))
    """

    weight_bound: float | None = 1.0
    max_nonzero: int | None = None
    max_transformer_nonzero: int | None = None
    output_bound: float | None = None
    head_depth: int | None = None
    head_width: int | None = None

    def _check(self) -> None:
        for name, value in self.get_params().items():
            if value is not None and name.endswith("_bound"):
                check_number(f"constraints.{name}", value, 0)
            elif value is not None:
                check_integer(f"constraints.{name}", value, 1)
