"""The works that docstrings cite, each written down once."""

import inspect
import re
from collections.abc import Callable
from typing import TypeVar

_Class = TypeVar("_Class")

_WORKS = {
    "liu": 'Liu, Tan, Xie, Zeng and Zhu (2025), "In-Context Learning as Nonparametric Conditional '
    'Probability Estimation: Risk Bounds and Optimality".',
    "bayes": 'Müller et al. (2022), "Transformers Can Do Bayesian Inference".',
    "stacking": 'Wolpert (1992), "Stacked Generalization".',
    "experts": 'Jacobs, Jordan, Nowlan and Hinton (1991), "Adaptive Mixtures of Local Experts".',
    "relevance": 'Rasmussen and Williams (2006), "Gaussian Processes for Machine Learning".',
    "prototypes": 'Snell, Swersky and Zemel (2017), "Prototypical Networks for Few-shot Learning".',
    "episodes": 'Vinyals et al. (2016), "Matching Networks for One Shot Learning".',
    "plda": 'Ioffe (2006), "Probabilistic Linear Discriminant Analysis".',
    "attention": 'Vaswani et al. (2017), "Attention Is All You Need".',
    "mixed": 'Laird and Ware (1982), "Random-Effects Models for Longitudinal Data".',
    "quantiles": 'Koenker and Bassett (1978), "Regression Quantiles".',
    "forecasts": 'Tashman (2000), "Out-of-Sample Tests of Forecasting Accuracy".',
    "calibration": 'Guo et al. (2017), "On Calibration of Modern Neural Networks".',
    "influence": 'Cook (1977), "Detection of Influential Observation in Linear Regression".',
    "adamw": 'Loshchilov and Hutter (2019), "Decoupled Weight Decay Regularization".',
    "stopping": 'Prechelt (1998), "Early Stopping - But When?".',
}


def related(see_also: str, *works: str) -> Callable[[_Class], _Class]:
    """Give a class the sections "See Also" and "References", unless it has them already."""

    def complete(target: _Class) -> _Class:
        text = inspect.cleandoc(target.__doc__ or "") + "\n"
        if inspect.isclass(target) and "\nSee Also\n" not in text:
            before, *examples = re.split(r"(?m)^(?=Examples\n-+\n)", text)
            cited = "".join(f"- {_WORKS[each]}\n" for each in works)
            sections = f"\n\nSee Also\n--------\n{see_also}\n\nReferences\n----------\n{cited}\n"
            target.__doc__ = "".join([before.rstrip(), sections, *examples])
        return target

    return complete
