"""The default networks, and those of their parts that the first generation shares."""

from ._context import weighted_outer
from ._discriminant import Trial
from ._mlp import EvidenceMLP
from ._nearest import NearestExamples
from ._order import N_LAG_FEATURES, lag_features
from ._regression import ClassIdentity, log_variance, posterior_covariance
from ._transformer import EvidenceTransformer
