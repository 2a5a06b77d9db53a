"""Let pickles of formats 1 to 3 find the classes that they name by a module that is gone.

Later pickles name no module but `sklearn_icl`, so they need no entry. `tests/stored/classes.txt`
lists every name that the earlier ones may hold.
"""

from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .._core.class_names import stored_class

MOVED = {
    "_constraints": ["PaperConstraints"],
    "estimators._in_context": ["InContextClassifier"],
    "few_shot._classifier": ["FewShotClassifier"],
    "few_shot._forward_split": ["ForwardSplit"],
    "few_shot._regressor": ["FewShotRegressor"],
    "few_shot._split": ["FewShotSplit"],
    "nn._mlp": ["EvidenceMLP", "StandardMLP"],
    "nn._transformer": ["EvidenceTransformer", "StandardTransformer"],
    "nn.first_generation._mlp": ["StandardMLP"],
    "nn.first_generation._transformer": ["StandardTransformer"],
    "nn.paper._networks": ["PaperMLP", "PaperTransformer"],
    "nn.standard._mlp": ["EvidenceMLP"],
    "nn.standard._transformer": ["EvidenceTransformer"],
    "nn.vanilla._interleaved": ["InterleavedTransformer"],
    "nn.vanilla._networks": ["VanillaMLP", "VanillaTransformer"],
}
_PREFIX = "sklearn_icl."


class MovedModules(MetaPathFinder, Loader):
    """Makes a module of the table when pickle asks for it. The packages above it are empty."""

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        is_moved = any(f"{_PREFIX}{each}.".startswith(f"{fullname}.") for each in MOVED)
        return ModuleSpec(fullname, self, is_package=True) if is_moved else None

    def exec_module(self, module: ModuleType) -> None:
        for name in MOVED.get(module.__name__.removeprefix(_PREFIX), []):
            setattr(module, name, stored_class(name))


def _blank(name: str) -> Any:
    """These pickles make an estimator by calling ``sklearn_icl._blank``."""
    return object.__new__(stored_class(name))
