"""From data as users hold it to arrays that the core reads in place.

The core checks the values: NaN, infinity, and sizes that must agree.
"""

import datetime
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import assert_all_finite

from mercer import _core
from mercer._base.runtime import DEFAULT_RESOURCES
from mercer._inputs import frames, precision

Array: TypeAlias = NDArray[Any]

# Lists, DataFrames, sparse matrices and whatever else NumPy converts.
Data: TypeAlias = Any

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def is_ready(value: object) -> bool:
    """Whether this is a plain matrix that needs no conversion."""
    return (
        type(value) is np.ndarray
        and value.ndim == 2
        and value.dtype in _FLOATS
        and value.flags.aligned
    )


def as_points(value: Data, name: str) -> Any:
    """A float matrix with a point in each row. Sparse input stays sparse, as canonical CSR."""
    if is_ready(value) and value.size:
        return value
    points = _nonempty(as_floats(value, name), name)
    require_two_axes(points.shape, name)
    return points


def require_two_axes(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be 2-D, with one point in each row, but has shape {shape}. "
            f"Reshape your data: {name}.reshape(-1, 1) for a single feature, or "
            f"{name}.reshape(1, -1) for a single point."
        )


def require_entries(shape: tuple[int, ...], name: str) -> None:
    for size, what in zip(shape, ("sample", "feature"), strict=False):
        if size == 0:  # in the words that scikit-learn's estimator checks require
            raise ValueError(
                f"{name} is not usable: it has 0 {what}(s) (shape={shape}) while a minimum "
                "of 1 is required."
            )


def as_columns(
    value: Data,
    name: str,
    resources: _core.Resources = DEFAULT_RESOURCES,
    *,
    factors: bool = False,
) -> Array:
    """A dense float vector or matrix."""
    one_axis = sparse.issparse(value) and value.ndim == 1
    floats = as_floats(value.toarray() if one_axis else value, name, factors=factors)
    columns: Array = _nonempty(to_dense(floats, name, resources, "Pass fewer columns"), name)
    if columns.ndim > 2:
        raise ValueError(f"{name} must be 1-D or 2-D, but has shape {columns.shape}")
    return columns


def as_weights(value: Data, rows: int) -> Array | None:
    if value is None:
        return None
    each = np.full(rows, value) if np.isscalar(value) else value
    weights = as_columns(each, "sample_weight", factors=True)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D, but has shape {weights.shape}")
    return weights


def to_dense(
    points: Any, name: str, resources: _core.Resources, way_out: str = "Pass fewer rows"
) -> Array:
    """The memory of a dense copy stays reserved."""
    if sparse.issparse(points):
        size = points.shape[0] * points.shape[1] * points.dtype.itemsize
        resources.reserve(size, f"Making {name} dense", way_out)
        points = points.toarray()
    dense: Array = points
    return dense


def finite_points(X: Data, name: str) -> Any:
    """In float64, and sparse if X is."""
    points = as_points(X, name)
    assert_all_finite(points, input_name=name)
    return points.astype(np.float64, copy=False)


def plain_points(X: Data, name: str) -> Array:
    """The same, but always dense."""
    return to_dense(finite_points(X, name), name, DEFAULT_RESOURCES)


def plain_vector(values: Data, name: str, size: int | None = None) -> Array:
    """A finite float64 copy."""
    vector = as_columns(values, name)
    if vector.ndim != 1 or size not in (None, len(vector)):
        wanted = "be 1-D" if size is None else f"have shape ({size},)"
        raise ValueError(f"{name} must {wanted}, but has shape {vector.shape}")
    assert_all_finite(vector, input_name=name)
    return vector.astype(np.float64)


def as_floats(value: Data, name: str, *, factors: bool = False) -> Any:
    """An array or a sparse matrix of any shape: in float32 if it is that, else in float64.

    It warns if rounding blurs the differences within a column, unless the values are `factors`,
    such as weights, whose differences do not matter.
    """
    try:
        labels = frames.column_labels(value)
        matrix = value if labels is None else frames.without_copy(value)
        if sparse.issparse(matrix):
            return _from_sparse(matrix, name)
        if labels and matrix is None:
            return _from_frame(value, labels, name, factors)
        return _from_array(value if matrix is None else matrix, name, factors)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} is not usable: {error}") from error


def _nonempty(array: Any, name: str) -> Any:
    require_entries(array.shape, name)
    return array


def _from_array(value: Data, name: str, factors: bool) -> Array:
    if np.ma.is_masked(value):
        raise ValueError("it has masked entries")
    value = frames.unwrapped(value)
    exact = np.asarray(value)
    if exact.ndim == 0:
        raise TypeError(f"expected an array, got {value!r}")
    if exact.dtype in _FLOATS:
        if isinstance(getattr(value, "dtype", None), np.dtype):
            return np.require(exact, requirements="A")
        if isinstance(value, list | tuple) and (np.abs(exact) >= precision.EXACT_INTEGERS).any():
            exact = np.array(value, dtype=object)  # NumPy rounded any whole numbers among floats
    way_out = "Store it as float32, which is read in place"  # it may be a huge file
    DEFAULT_RESOURCES.require(8 * exact.size, f"Converting {name}", way_out)
    floats = _as_float64(exact, "it")
    if not factors and floats.ndim <= 2 and precision.may_round(exact, floats):
        for j, (before, after) in enumerate(zip(*np.atleast_2d(exact.T, floats.T), strict=True)):
            place = name if floats.ndim == 1 else f"column {j} of {name}"
            precision.warn_if_blurred(before, after, place)
    return floats


def _from_frame(frame: Data, labels: list[Any], name: str, factors: bool) -> Array:
    columns = list(frames.columns_of(frame))
    types = {column.dtype for column in columns}
    single = all(each.kind in "biuf" for each in types) and np.result_type(*types) == np.float32
    floats = np.empty((len(columns[0]), len(columns)), np.float32 if single else np.float64, "F")
    for label, exact, column in zip(labels, columns, floats.T, strict=True):
        if exact.ndim != 1:
            raise ValueError(f"column {label!r} holds arrays; give each number its own column")
        column[:] = _as_float64(exact, f"column {label!r}")
        if not (factors or single):
            precision.warn_if_blurred(exact, column, f"column {label!r} of {name}")
    return floats


def _from_sparse(matrix: Any, name: str) -> Any:
    """The core reads each entry stored once, in order, and with 32-bit indices."""
    if matrix.ndim != 2:
        return matrix  # the caller refuses its shape
    given = matrix.tocsr()
    # A new object on the same buffers, since SciPy caches the answer below and may hold an old one.
    parts = (
        np.require(part, None, ["C", "A"]) for part in (given.data, given.indices, given.indptr)
    )
    rows = type(given)(tuple(parts), shape=given.shape)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    if max(rows.nnz, *rows.shape) <= np.iinfo(np.int32).max:
        rows.indices = rows.indices.astype(np.int32, copy=False)
        rows.indptr = rows.indptr.astype(np.int32, copy=False)
    if rows.dtype not in _FLOATS:
        exact, rows.data = rows.data, _as_float64(rows.data, "it")
        if precision.may_round(exact, rows.data):
            order = np.argsort(rows.indices)
            columns, starts = np.unique(rows.indices[order], return_index=True)
            for j, entries in zip(columns, np.split(order, starts)[1:], strict=True):
                place = f"column {j} of {name}"
                precision.warn_if_blurred(exact[entries], rows.data[entries], place)
    return rows


def _as_float64(exact: Array, place: str) -> Array:
    """Refuses what NumPy would quietly turn into numbers, such as "007" or a date."""
    if exact.dtype in _FLOATS or exact.dtype.kind in "biu":
        return exact.astype(np.float64, copy=False)
    if exact.dtype.names:  # NumPy reads a record of one field as that field
        for field in exact.dtype.names:
            _as_float64(exact[field], f"field {field!r}")
    elif exact.dtype.kind != "f":
        for item in exact.flat:
            if isinstance(item, complex | np.complexfloating):
                raise ValueError(f"Complex data not supported, and {place} holds {item!r}")
            if isinstance(item, (str, bytes, *_TIMES)):
                raise ValueError(f"{place} holds {item!r}; encode text and dates as numbers first")
    try:
        with np.errstate(over="raise"):
            return exact.astype(np.float64, copy=False)
    except ArithmeticError as error:
        raise ValueError(f"{place} holds a number too large for float64; scale it") from error
    except (TypeError, ValueError) as error:
        raise type(error)(f"{place} holds something other than numbers: {error}") from error
