"""minicolumn as scikit-learn estimators."""

from minicolumn.errors import import_extra

import_extra("sklearn", "sklearn")

from minicolumn.passwords import SecretAddress  # noqa: E402
from minicolumn.sklearn.classifier import MinicolumnClassifier  # noqa: E402
from minicolumn.sklearn.neighbors import MinicolumnNeighbors  # noqa: E402
from minicolumn.sklearn.regressor import MinicolumnRegressor  # noqa: E402

__all__ = ["MinicolumnClassifier", "MinicolumnNeighbors", "MinicolumnRegressor", "SecretAddress"]
