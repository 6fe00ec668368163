"""From labels of any type, and weights for them, to the core's numbers."""

from collections.abc import Mapping

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from mercer._inputs import frames
from mercer._inputs.arrays import Array, Data
from mercer._inputs.parameters import as_finite


def encode(y: Data) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them."""
    if np.ma.is_masked(y):
        raise ValueError("y has masked entries")
    labels = column_or_1d(frames.unwrapped(y), warn=True)
    if isinstance(y, list | tuple) and labels.dtype.kind == "U":
        labels = np.array(y, dtype=object).ravel()  # NumPy made text of any number or NaN among it
    try:
        classes, numbers = np.unique(labels, return_inverse=True)
        missing = any(label is None or label != label for label in classes)
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels that do not sort: {error}") from error
    if missing:
        raise ValueError("y contains NaN, or another missing label")
    if all(isinstance(label, float | np.floating) for label in classes):
        assert_all_finite(classes.astype(np.float64), input_name="y")
        check_classification_targets(labels.astype(np.float64))  # refuses a regression's targets
    return classes, numbers.astype(np.float64)


def as_text(label: object) -> str:
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def class_factors(class_weight: object, classes: Array) -> list[dict[str, float]]:
    """Each has a class's position as its label. There are none for None and "balanced"."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return []
    if not isinstance(class_weight, Mapping):
        error = ValueError if isinstance(class_weight, str) else TypeError
        raise error(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}")
    factors = {
        number: as_finite(class_weight[label], "class_weight", least=0)
        for number, label in enumerate(classes)
        if label in class_weight
    }
    # A fold may lack a class. But with a class left out too, a key is more likely misspelt.
    if len(factors) < min(len(classes), len(class_weight)):
        raise ValueError(
            f"class_weight has the keys {list(class_weight)}, but y's labels are {classes.tolist()}"
        )
    return [{"label": number, "factor": factor} for number, factor in factors.items()]
