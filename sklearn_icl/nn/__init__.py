"""The torch modules behind the estimators, usable on their own.

Each network maps flattened prompts of shape (B, d) to log-probabilities of shape (B, K).
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
