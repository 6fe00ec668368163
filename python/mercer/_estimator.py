"""What fitted kernel expansions share: their state, predictions and pickles."""

import inspect
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from mercer import _core, _pairwise
from mercer._arrays import Array, Data, as_columns, as_points, is_ready, to_dense
from mercer._runtime import DEFAULT_RESOURCES, use_resources
from mercer.kernels import Kernel

# Raise this when the meaning of a pickled attribute changes, and migrate in __setstate__.
STATE_VERSION = 1

# The core predicts from its own packed copy of these. They are read-only, and assigning one
# rebuilds that copy, so the two cannot drift apart.
_MIRRORED = frozenset({"X_fit_", "dual_coef_", "intercept_"})


class KernelExpansion(BaseEstimator):
    """An estimator whose fit is f(x) = sum_j dual_coef_[j] k(x, X_fit_[j]) + intercept_."""

    n_jobs: int | None
    max_memory: float | None
    verbose: bool
    X_fit_: Any
    dual_coef_: Array
    intercept_: Any
    n_features_in_: int
    _fitted_kernel: Kernel | _pairwise.Pairwise

    def __setattr__(self, name: str, value: Any) -> None:
        shared = name in _MIRRORED and isinstance(value, np.ndarray | list)
        self._adopt(name, np.array(value) if shared else value)

    def _adopt(self, name: str, value: Any) -> None:
        """Set an attribute to a value that nobody else will change."""
        if name in _MIRRORED:
            self.__dict__.pop("_model", None)
            if isinstance(value, np.ndarray):
                value = value.view()
                value.flags.writeable = False
        super().__setattr__(name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return "dual_coef_" in self.__dict__

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in self.__dict__.items() if name != "_model"}
        return {**state, "_state_version": STATE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["_state_version"] > STATE_VERSION:
            raise ValueError("this model was saved by a newer mercer; upgrade mercer to load it")
        # Parameters that are newer than the pickle take their defaults.
        parameters = inspect.signature(type(self)).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        for name, value in {**defaults, **state}.items():
            if name != "_state_version":
                self._adopt(name, value)

    @cached_property
    def _model(self) -> _core.Model:
        coef = as_columns(self.dual_coef_, "dual_coef_")
        intercept = as_columns(np.atleast_1d(self.intercept_), "intercept_")
        if not isinstance(self._fitted_kernel, Kernel):
            return _core.Model(None, None, coef, intercept)
        centers = to_dense(as_points(self.X_fit_, "X_fit_"), "X_fit_", DEFAULT_RESOURCES)
        return _core.Model(self._fitted_kernel._build(), centers, coef, intercept)

    def _describe_features(self, X: Data) -> dict[str, Any]:
        """The attributes that record X's columns. Kept apart, so a failed fit changes nothing."""
        scratch = BaseEstimator()
        validate_data(scratch, X, skip_check_array=True)
        return dict(vars(scratch))

    def _evaluate(self, X: Data) -> Array:
        state = self.__dict__
        # Serving one row at a time: general validation would take longer than the prediction.
        if (
            is_ready(X)
            and X.shape[1] == state.get("n_features_in_")
            and "feature_names_in_" not in state
            and type(self._fitted_kernel) is not dict
            and self.n_jobs is None
            and self.max_memory is None
            and self.verbose is False
        ):
            values = self._model.predict(X, DEFAULT_RESOURCES)
        else:
            values = self._evaluate_checked(X)
        return values.ravel() if self.dual_coef_.ndim == 1 else values

    def _evaluate_checked(self, X: Data) -> Array:
        check_is_fitted(self)
        points = as_points(X, "X")
        kernel = self._fitted_kernel
        if _pairwise.is_precomputed(kernel) and points.shape[1] != self.n_features_in_:
            assert_all_finite(points, input_name="X")  # scikit-learn reports NaN before the shape
        validate_data(self, X, reset=False, skip_check_array=True)
        with use_resources(self.n_jobs, self.max_memory, self.verbose) as resources:
            if isinstance(kernel, Kernel):
                return self._model.predict(to_dense(points, "X", resources), resources)
            if _pairwise.is_precomputed(kernel) and not sparse.issparse(points):
                return self._model.predict(points, resources)
            size = 16 * points.shape[0] * self.dual_coef_[0].size
            _core.check_memory(size, "The result", "Pass fewer rows at a time", resources)
        # These blocks are NumPy's already, and copying them into the core would double the time.
        blocks = _pairwise.row_blocks(kernel, points, self.X_fit_)
        values = np.concatenate([block @ self.dual_coef_ for _, block in blocks]) + self.intercept_
        predictions: Array = values.astype(points.dtype, copy=False)
        return predictions
