"""The training loop: a network, a source of batches and a criterion go in; a record comes out.

The loop never looks inside a batch. Only the source and the criterion know what one holds.
"""

from .batches import Batch, Batches, BatchSource
from .checkpoint import fit_generator
from .net import Criterion
from .plan import Plan, Settings
from .trained import Trained
from .trainer import VALIDATION_BATCH_FACTOR, train
