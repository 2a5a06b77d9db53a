"""Store estimators in files that run no code when opened, and in pickles that outlive releases."""

from ._files import FilePath, read_file, write_file
from ._models import load, save
from ._names import NETWORKS, PublicClass, _blank, public_class
from ._pickling import StoredEstimator

__all__ = ["load", "save"]
