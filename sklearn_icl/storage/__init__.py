"""Store estimators in files that run no code when opened, and in pickles that outlive releases."""

from ._files import FilePath as FilePath, read_file as read_file, write_file as write_file
from ._models import load, save
from ._names import PublicClass as PublicClass, _blank as _blank
from ._pickling import StoredEstimator as StoredEstimator

__all__ = ["load", "save"]
