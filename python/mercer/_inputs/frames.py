"""Frames and series of any library, read through Narwhals."""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray


def column_labels(value: Any) -> list[Any] | None:
    """None if this is not a frame. Only pandas allows labels that repeat, or are not text."""
    if value is None or isinstance(value, np.ndarray):
        return None
    if _is_a(value, "pandas", "DataFrame") or _is_a(value, "dask.dataframe", "DataFrame"):
        return list(value.columns)
    frame = _wrapped(value)
    return frame.columns if isinstance(frame, nw.DataFrame) else None


def series_name(value: Any) -> Any:
    """None if this is not a series, or has no name."""
    series = _wrapped(value)
    return series.name if isinstance(series, nw.Series) else None


def columns_of(frame: Any) -> Iterator[NDArray[Any]]:
    """Each in its own type. A whole frame's conversion would make numbers of dates."""
    return map(_values, _wrapped(frame).iter_columns())


class TypedColumn(NamedTuple):
    entries: NDArray[Any]
    categorical: bool = False
    time_zone: str | None = None  # The entries are then in UTC.


def typed_columns(frame: Any, positions: list[int]) -> Iterator[TypedColumn]:
    columns = list(_wrapped(frame).iter_columns())
    for series in (columns[j] for j in positions):
        if zone := getattr(series.dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        categorical, entries = series.dtype in (nw.Categorical, nw.Enum), _values(series)
        if categorical and entries.dtype.kind == "f":  # A gap makes floats of long whole numbers.
            entries = np.fromiter(series.to_list(), object)
        yield TypedColumn(entries, categorical, zone)


def without_copy(frame: Any) -> Any:
    """The frame's entries if it already holds them as one matrix, dense or sparse; else None."""
    if not _is_a(frame, "pandas", "DataFrame"):
        return None
    types = set(frame.dtypes)
    if types in ({np.dtype(np.float64)}, {np.dtype(np.float32)}):
        return frame.to_numpy()
    if types and all(getattr(each, "fill_value", None) == 0 for each in types):
        return frame.sparse.to_coo()
    return None


def unwrapped(value: Any) -> Any:
    """A series or a frame as an array of its own entries. Anything else stays as it is."""
    wrapped = _wrapped(value)
    if isinstance(wrapped, nw.Series):
        return _values(wrapped)
    if not isinstance(wrapped, nw.DataFrame):
        return value
    columns = list(columns_of(wrapped))
    mixed = len({column.dtype for column in columns}) > 1
    return np.array(columns, dtype=object if mixed else None).T


def as_row(value: Any) -> Any:
    """A pandas series as a frame of one row, whose index names the columns; else the value."""
    return value.to_frame().T if _is_a(value, "pandas", "Series") else value


def frame_like(frame: Any, entries: NDArray[Any]) -> Any:
    """A frame of the same library and columns."""
    columns = dict(zip(column_labels(frame) or [], entries.T, strict=True))
    return nw.from_dict(columns, backend=_wrapped(frame).implementation).to_native()


def _is_a(value: Any, module: str, name: str) -> bool:
    """Without importing the library: if nobody has, the value is not one of its objects."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _wrapped(value: Any) -> Any:
    if isinstance(value, np.ndarray | list | tuple | None):  # spares these Narwhals's search
        return value
    value = nw.to_native(value, pass_through=True)  # the caller may use another of its versions
    if _is_a(value, "dask.dataframe", "DataFrame"):  # Narwhals would need a plugin
        value = value.compute()
    if _is_a(value, "pandas", "DataFrame"):  # Narwhals needs distinct labels
        value = value.set_axis(range(value.shape[1]), axis=1)
    elif _is_a(value, "pyarrow", "RecordBatch"):
        return nw.from_arrow(value, backend="pyarrow")
    wrapped = nw.from_native(value, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        # Two runs of a query may order its rows differently, and X and y would then not match.
        raise TypeError(f"a {type(value).__name__} is a lazy query; collect it first")
    return wrapped


def _values(series: nw.Series[Any]) -> NDArray[Any]:
    dtype = series.dtype
    if dtype in (nw.Int128, nw.UInt128, nw.Struct) or getattr(dtype, "time_zone", None):
        return np.fromiter(series.to_list(), object)  # NumPy has no such types
    values = series.to_numpy()
    if values.dtype.kind not in "fmM" and series.null_count():
        # Each library has its own missing value, and Arrow's dictionaries lose theirs.
        return np.where(series.is_null().to_numpy(), np.nan, values.astype(object))
    return values
