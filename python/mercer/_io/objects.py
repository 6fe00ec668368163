"""Between Python's objects and the plain values of a model file. docs/format.md lists the records.

Only the classes that are named here are ever made from a file.
"""

import inspect
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import model_selection
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from mercer import kernels
from mercer._base.estimator import views_of
from mercer._classifier import KernelClassifier
from mercer._classifier_cv import KernelClassifierCV
from mercer._features import Nystrom, PolynomialMap, RandomFeatures
from mercer._gaussian_process import GaussianProcess
from mercer._inputs import frames
from mercer._io import steps
from mercer._ridge import KernelRidge
from mercer._ridge_cv import KernelRidgeCV
from mercer._robust import KernelRegressor
from mercer._tabular import TabularClassifier, TabularRegressor


class Record(NamedTuple):
    type: str
    fields: dict[str, Any]


class NotData(TypeError):
    """A value that a model file cannot hold."""


def _by_name(*classes: type) -> dict[str, Any]:
    return {each.__name__: each for each in classes}


ESTIMATORS = _by_name(
    KernelRidge, KernelRidgeCV, GaussianProcess, KernelRegressor, KernelClassifier,
    KernelClassifierCV, Nystrom, RandomFeatures, PolynomialMap, TabularRegressor,
    TabularClassifier,
)  # fmt: skip
_KERNELS = {
    n: getattr(kernels, n) for n in kernels.__all__ if n not in ("Kernel", "Series", "Custom")
}
_SPLITTERS = {
    name: getattr(model_selection, name)
    for name in (
        "KFold", "GroupKFold", "RepeatedKFold", "ShuffleSplit", "GroupShuffleSplit", "LeaveOneOut",
        "LeavePOut", "LeaveOneGroupOut", "LeavePGroupsOut", "PredefinedSplit", "TimeSeriesSplit",
        "StratifiedKFold", "StratifiedGroupKFold", "RepeatedStratifiedKFold",
        "StratifiedShuffleSplit",
    )
}  # fmt: skip
_BIT_GENERATORS = _by_name(
    np.random.MT19937, np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64
)
_FROM_TEXT: dict[type, Callable[[str], object]] = {
    int: int,
    Decimal: Decimal,
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
}
_WRAPPER_STATE = (
    "regressor", "transformer", "check_inverse", "regressor_", "transformer_", "_training_dim",
    "feature_names_in_",
)  # fmt: skip


def encode(value: Any) -> Any:
    """None, a bool, an int, a float, a str, a list, an array of plain entries, or a Record."""
    if isinstance(value, np.generic):
        if value.dtype.kind in "mM":
            return Record("scalar", {"value": encode(np.asarray(value))})
        value = float(value) if value.dtype.kind == "f" else value.item()
    kind, name = type(value), type(value).__name__
    if value is None or kind in (bool, float, str) or (kind is int and abs(value) < 2**63):
        return value
    if kind in _FROM_TEXT:
        return Record(name, {"text": str(value)})
    if kind is Fraction:
        return _record(name, {"numerator": value.numerator, "denominator": value.denominator})
    if kind in (list, range):
        return [encode(item) for item in value]
    if kind is tuple:
        return Record(name, {"items": encode(list(value))})
    if kind is bytes:
        return Record(name, {"value": np.frombuffer(value, np.uint8)})
    if isinstance(value, Mapping):
        if all(type(key) is str for key in value):
            return _record("Bunch" if kind is Bunch else "dict", value)
        return _record("mapping", {"keys": list(value), "values": list(value.values())})
    value = frames.unwrapped(value)
    if isinstance(value, np.ndarray) or (hasattr(value, "to_numpy") and np.ndim(value)):
        return _encode_array(np.asarray(value))
    if sparse.issparse(value):
        rows = value.tocsr()
        parts = {part: getattr(rows, part) for part in ("data", "indices", "indptr", "shape")}
        return _record("csr_matrix" if sparse.isspmatrix(rows) else "csr_array", parts)
    return _record(name, _fields_of(value))


def _record(name: str, fields: Mapping[str, Any]) -> Record:
    encoded = {}
    for key, value in fields.items():
        try:
            encoded[key] = encode(value)
        except NotData as error:
            raise NotData(f"{key}: {error}") from None
    return Record(name, encoded)


def _encode_array(array: Any) -> Any:
    if array.dtype.kind in "biufmMSU":
        return array.astype(array.dtype.newbyteorder("<"), copy=False)
    return _record("objects", {"shape": list(array.shape), "items": list(array.ravel())})


def _fields_of(value: Any) -> dict[str, Any]:
    kind, name = type(value), type(value).__name__
    if ESTIMATORS.get(name) is kind:
        state: dict[str, Any] = value.__getstate__()
        return state
    if _KERNELS.get(name) is kind:
        # These become plain numbers and lists of them, however they were given.
        return {
            key: item if key in ("k1", "k2", "kernel", "bounds") else _as_numbers(item)
            for key, item in value.get_params(deep=False).items()
        }
    if steps.STEPS.get(name) is kind:
        return steps.state_of(value)
    if kind is Pipeline:
        return {"steps": [tuple(step) for step in value.steps], "verbose": value.verbose}
    if kind is TransformedTargetRegressor:
        return {key: vars(value)[key] for key in _WRAPPER_STATE if key in vars(value)}
    if _SPLITTERS.get(name) is kind:
        given = getattr(value, "cvargs", {}) | vars(value)
        return {key: given[key] for key in inspect.signature(kind).parameters}
    if kind is np.random.RandomState:
        return {"state": value.get_state(legacy=False)}
    if kind is np.random.Generator:
        return {"state": value.bit_generator.state}
    raise NotData(f"{'a callable, ' if callable(value) else ''}an object of type {name}")


def _as_numbers(value: Any) -> Any:
    if np.ndim(value) > 1:
        return np.asarray(value, np.float64)
    if np.ndim(value):
        return [_as_numbers(item) for item in value]
    return value if value is None or isinstance(value, int | np.integer) else float(value)


def decode(value: Any) -> Any:
    """The inverse of `encode`, where a Record may be a plain pair."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, tuple):
        return value
    return _build(value[0], {key: decode(item) for key, item in value[1].items()})


def _build(name: str, fields: dict[str, Any]) -> Any:
    if name in ESTIMATORS:
        kind = ESTIMATORS[name]
        names = fields.keys() - views_of(kind).keys()
        if hidden := [key for key in names if hasattr(getattr(kind, key, None), "__get__")]:
            raise ValueError(f"{name} has no attribute {hidden[0]} to set")
        estimator = kind.__new__(kind)
        estimator.__setstate__(fields)
        return estimator
    if kind := (_KERNELS | _SPLITTERS | _by_name(Bunch, dict, Fraction)).get(name):
        return kind(**fields)
    if kind := steps.STEPS.get(name):
        return steps.with_state(kind, fields)
    if kind := _by_name(*_FROM_TEXT).get(name):
        return _FROM_TEXT[kind](fields["text"])
    match name:
        case "tuple":
            return tuple(fields["items"])
        case "mapping":
            return dict(zip(fields["keys"], fields["values"], strict=True))
        case "bytes":
            return fields["value"].tobytes()
        case "scalar":
            return fields["value"][()]
        case "objects":
            return np.fromiter(fields["items"], object).reshape(fields["shape"])
        case "csr_matrix" | "csr_array":
            parts = fields["data"], fields["indices"], fields["indptr"]
            matrix = getattr(sparse, name)(parts, shape=fields["shape"])
            matrix.check_format()
            return matrix
        case "Pipeline":
            return Pipeline(fields["steps"], verbose=fields["verbose"])
        case "TransformedTargetRegressor":
            wrapper = TransformedTargetRegressor()
            vars(wrapper).update({key: fields[key] for key in _WRAPPER_STATE if key in fields})
            return wrapper
        case "Generator":
            return np.random.Generator(_bit_generator(fields["state"]))
        case "RandomState":
            legacy = np.random.RandomState(_bit_generator(fields["state"]))
            legacy.set_state(fields["state"])  # with the normal deviate that it may have in hand
            return legacy
    raise ValueError(f"it holds a {name}, which this mercer does not know; a newer one may")


def _bit_generator(state: dict[str, Any]) -> Any:
    # NumPy reads its buffers at these positions without checking them.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("a random generator's state is out of range")
    bits = _BIT_GENERATORS[state["bit_generator"]]()
    bits.state = state
    return bits
