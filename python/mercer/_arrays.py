"""From data as users hold it to arrays that the core reads in place.

The core checks the values: NaN, infinity, and sizes that must agree.
"""

import datetime
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array

from mercer import _core
from mercer._runtime import DEFAULT_RESOURCES

Array: TypeAlias = NDArray[Any]

# Lists, DataFrames, sparse matrices and whatever else NumPy converts.
Data: TypeAlias = Any

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_NOT_NUMBERS = (str, bytes, datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


def is_ready(value: object) -> bool:
    """Whether this is a plain matrix that needs no conversion."""
    return (
        type(value) is np.ndarray
        and value.ndim == 2
        and value.dtype in _FLOATS
        and value.flags.aligned
    )


def as_points(value: Data, name: str) -> Any:
    """A float matrix with a point in each row. Sparse input stays sparse, as CSR."""
    if is_ready(value) and value.size:
        return value
    points = _convert(value, name)
    if points.ndim != 2:
        raise ValueError(
            f"{name} must be 2-D, with one point in each row, but has shape {points.shape}. "
            f"Reshape your data: {name}.reshape(-1, 1) for a single feature, or "
            f"{name}.reshape(1, -1) for a single point."
        )
    return points


def as_columns(value: Data, name: str) -> Array:
    """A dense float vector or matrix."""
    columns: Array = _convert(value.toarray() if sparse.issparse(value) else value, name)
    if columns.ndim > 2:
        raise ValueError(f"{name} must be 1-D or 2-D, but has shape {columns.shape}")
    return columns


def as_weights(value: Data, rows: int) -> Array | None:
    if value is None:
        return None
    weights = as_columns(np.full(rows, value) if np.isscalar(value) else value, "sample_weight")
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D, but has shape {weights.shape}")
    return weights


def to_dense(points: Any, name: str, resources: _core.Resources) -> Array:
    if sparse.issparse(points):
        size = points.shape[0] * points.shape[1] * points.dtype.itemsize
        way_out = "KernelRidge keeps it sparse with a named kernel (kernel='rbf'), exact or Nystrom"
        _core.check_memory(size, f"Making {name} dense", way_out, resources)
        points = points.toarray()
    dense: Array = points
    return dense


def names_of(X: Data) -> Any:
    """For require_same_columns, without the data."""
    return SimpleNamespace(columns=list(X.columns)) if hasattr(X, "columns") else None


def plain_points(X: Data, name: str) -> Array:
    points = to_dense(as_points(X, name), name, DEFAULT_RESOURCES)
    assert_all_finite(points, input_name=name)
    return points.astype(np.float64, copy=False)


def plain_vector(values: Data, name: str, size: int | None = None) -> Array:
    """A finite float64 copy."""
    vector = as_columns(values, name)
    if vector.ndim != 1 or size not in (None, len(vector)):
        wanted = "be 1-D" if size is None else f"have shape ({size},)"
        raise ValueError(f"{name} must {wanted}, but has shape {vector.shape}")
    assert_all_finite(vector, input_name=name)
    return vector.astype(np.float64)


def require_same_columns(x: Data, z: Data, name: str = "Z") -> None:
    if hasattr(x, "columns") and hasattr(z, "columns") and list(x.columns) != list(z.columns):
        raise ValueError(
            f"X and {name} must have the same columns in the same order, but X has "
            f"{list(x.columns)} and {name} has {list(z.columns)}"
        )


def _convert(value: Data, name: str) -> Any:
    if isinstance(value, np.ndarray) and value.dtype not in _FLOATS:  # it may be a huge file
        way_out = "Store it as float32, which is read in place"
        _core.check_memory(8 * value.size, f"Converting {name}", way_out, DEFAULT_RESOURCES)
    try:
        if not sparse.issparse(value):
            _require_numbers(value)
        array = check_array(
            value,
            accept_sparse="csr",
            dtype=list(_FLOATS),
            ensure_all_finite=False,
            ensure_2d=False,
            allow_nd=True,
        )
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} is not usable: {error}") from error
    return array if sparse.issparse(array) else np.require(array, requirements="A")


def _require_numbers(value: Data, place: str = "it") -> None:
    """Refuse what NumPy would quietly turn into numbers: "007", a date, a masked entry."""
    if hasattr(value, "iloc") and value.ndim == 2:
        for label, column in value.items():
            _require_numbers(column, f"column {label!r}")
        return
    if np.ma.is_masked(value):
        raise ValueError(f"{place} has masked entries")
    array = np.asarray(value)
    if array.ndim == 0:
        raise TypeError(f"expected an array, got {value!r}")
    if array.dtype.kind not in "biufc":
        for item in array.flat:
            if isinstance(item, _NOT_NUMBERS):
                raise ValueError(f"{place} holds {item!r}; encode text and dates as numbers first")
