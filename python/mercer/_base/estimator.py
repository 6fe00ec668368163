"""What every estimator and transformer shares: fitted state, checks of new points, and pickles."""

import copy
import inspect
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted

from mercer import _core
from mercer._base.native import native_of
from mercer._base.runtime import use_resources
from mercer._inputs import pairwise
from mercer._inputs.arrays import Data, as_points
from mercer._inputs.columns import require_fitted_features
from mercer._inputs.pairwise import AnyKernel
from mercer._io import version_1
from mercer.kernels import Kernel

# Raise this when the meaning of an attribute changes, and migrate the old state in __setstate__.
STATE_VERSION = 2

Self = TypeVar("Self", bound="Estimator")


class Versioned:
    """For an object that is not an estimator: its pickles carry the version too."""

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_state_version": STATE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        _require_known_version(self.__dict__.pop("_state_version", 1))  # the earliest have none


class View:
    """An attribute that shows a field of the estimator's native model.

    Its arrays are read-only, and assigning to it replaces the model with an edited one. Where the
    model has no such field, it is an ordinary attribute.
    """

    def __init__(self, field: str) -> None:
        self.field = field

    def __set_name__(self, owner: Any, name: str) -> None:
        self.name = name
        owner._VIEWS = (*vars(owner).get("_VIEWS", ()), (name, self))

    def is_shown(self, state: dict[str, Any]) -> bool:
        return self.field in _views_in(state) or self.name in state

    def __get__(self, estimator: "Estimator | None", owner: type | None = None) -> Any:
        if estimator is None:
            return self
        state = estimator.__dict__
        if self.field in (views := _views_in(state)):
            return views[self.field]
        if self.name in state:
            return state[self.name]
        raise AttributeError(f"{type(estimator).__name__!r} object has no attribute {self.name!r}")

    def __set__(self, estimator: "Estimator", value: Any) -> None:
        state = estimator.__dict__
        if self.field in _views_in(state):
            estimator._edit(self.field, value)
        else:
            state[self.name] = value

    def __delete__(self, estimator: "Estimator") -> None:
        self.__get__(estimator)
        if self.name in estimator.__dict__:
            del estimator.__dict__[self.name]
        else:
            self.__set__(estimator, None)


def views_of(kind: type) -> dict[str, View]:
    return {name: view for base in kind.__mro__ for name, view in vars(base).get("_VIEWS", ())}


def _views_in(state: dict[str, Any]) -> dict[str, Any]:
    return state["_native"].views() if "_native" in state else {}


class _HidesAbsentViews:
    def __dir__(self) -> list[str]:
        # scikit-learn's `__dir__` reads every name that this gives, which would solve a stream.
        state, views = self.__dict__, views_of(type(self))
        return [
            name for name in super().__dir__() if name not in views or views[name].is_shown(state)
        ]


class Estimator(BaseEstimator, _HidesAbsentViews):
    """A fitted one holds one reference, `_native`, to an immutable model.

    A fit replaces the whole `__dict__` in one step (copy on write), so an interrupted fit, or
    another thread, sees the old model or the new one. A method that reads the state more than once
    reads it from a snapshot.
    """

    _KIND: ClassVar[str]  # Model files name the estimator by this.

    n_jobs: int | None
    max_memory: float | None
    verbose: bool
    n_features_in_: int
    _fitted_kernel: AnyKernel

    def _replace_fit(self, fitted: dict[str, Any], stale: Iterable[str] = ()) -> None:
        """The last step of a fit, so that one which fails changes nothing."""
        self._replace_state(fitted, [*stale, *views_of(type(self)), "feature_names_in_", "_native"])

    def _replace_state(self, new: dict[str, Any], stale: Collection[str] = ()) -> None:
        kept = {name: value for name, value in self._state().items() if name not in stale}
        self.__dict__ = kept | new

    def _edit(self, field: str, value: Any) -> None:
        self._replace_state({"_native": self.__dict__["_native"].edited(field, value)})

    def _state(self) -> dict[str, Any]:
        """Safe to iterate over while another thread stores what it computed on demand."""
        return self.__dict__.copy()

    def _snapshot(self: Self) -> Self:
        """Shares this estimator's attributes until the next fit, and keeps them after it."""
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = self.__dict__
        return snapshot

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted_kernel" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = getattr(self, "kernel", None) == "precomputed"
        return tags

    def __copy__(self: Self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self._state()
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = self._state()
        if "_native" in state:
            state["_records"] = state.pop("_native").records()
        return {**state, "_state_version": STATE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {name: _aligned(v) if name.strip("_") != name else v for name, v in state.items()}
        _require_known_version(version := state.pop("_state_version"))
        if version == 1:
            state = version_1.upgrade_state(state)
        if "_records" in state:
            state["_native"] = native_of(state.get("_fitted_kernel"), **state.pop("_records"))
        # Parameters that are newer than the pickle take their defaults.
        parameters = inspect.signature(type(self)).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        self._replace_state(defaults | state)

    def _resources(self) -> AbstractContextManager[_core.Resources]:
        return use_resources(self.n_jobs, self.max_memory, self.verbose)

    def _require_target(self, y: Data) -> None:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")

    def _columns(self) -> dict[str, Any]:
        """What `describe_features` gave."""
        names = "n_features_in_", "feature_names_in_"
        return {name: value for name, value in self._state().items() if name in names}

    def _new_points(self, X: Data) -> Any:
        check_is_fitted(self)
        points = as_points(X, "X")
        if pairwise.is_precomputed(self._fitted_kernel) and points.shape[1] != self.n_features_in_:
            assert_all_finite(points, input_name="X")  # scikit-learn reports NaN before the shape
        require_fitted_features(self, X, points)
        return points


class ShowsKernel(Estimator):
    @property
    def kernel_(self) -> Any:
        """A copy of the kernel as it was fitted, or the name or function of one the core lacks."""
        check_is_fitted(self)
        kernel = self._fitted_kernel
        return copy.deepcopy(kernel) if isinstance(kernel, Kernel) else kernel["metric"]


def _require_known_version(version: int) -> None:
    if version > STATE_VERSION:
        raise ValueError("this model was saved by a newer mercer; upgrade mercer to load it")


def _aligned(value: Any) -> Any:
    """A pickle's arrays may be views of a message from the network, at any address."""
    if type(value) is dict:
        return {key: _aligned(item) for key, item in value.items()}
    if type(value) is tuple:
        return tuple(map(_aligned, value))
    return value.copy("K") if isinstance(value, np.ndarray) and not value.flags.aligned else value
