"""Set a network for tables to a mixed-effects model, which its training then has to beat."""

from ._classes import start_classes
from ._numbers import start_numbers
