"""A kernel with its points, and sums of it about those points."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import assert_all_finite

from mercer import _core, _operands, _pairwise
from mercer._arrays import Array, Data, as_columns, as_points, require_same_columns, to_dense
from mercer._estimator import ShowsKernel
from mercer._predictor import Predictor
from mercer._runtime import DEFAULT_RESOURCES
from mercer.kernels import Kernel


class Support(NamedTuple):
    kernel: Kernel | _pairwise.Pairwise  # a private copy
    points: Array  # dense, finite and float64; with a precomputed kernel, its matrix
    names: Any  # has `columns` if X had

    @classmethod
    def of(cls, kernel: Any, X: Data, name: str = "X") -> "Support":
        points = plain_points(X, name)
        resolved = _pairwise.resolve_with_defaults(kernel, points)
        _operands.require_gram_matrix(resolved, points)
        return cls(resolved, points, names_of(X))

    def for_core(self) -> tuple[_core.Kernel, Array]:
        return _operands.for_core(self.kernel, self.points, None, DEFAULT_RESOURCES)[:2]


class Expansion(Predictor, ShowsKernel):
    """sum_j c_j k(., x_j), as plain data. It owns a copy of the points."""

    _names: Any

    def __init__(self, n_jobs: int | None = None, max_memory: float | None = None) -> None:
        self.n_jobs, self.max_memory, self.verbose = n_jobs, max_memory, False

    def fit(self, support: Support, coefficients: Array, **stable: Array) -> "Expansion":
        """`stable` may hold the same function as a Predictor's `_primal` or `_chain`."""
        kernel, points, names = support
        self._replace_fit(
            {
                **stable,
                "_fitted_kernel": kernel,
                "_names": names,
                "n_features_in_": points.shape[1],
                "X_fit_": points.copy(),
                "dual_coef_": coefficients,
                "intercept_": np.zeros(coefficients.shape[1:]),
            }
        )
        return self

    @property
    def support(self) -> Support:
        return Support(self._fitted_kernel, self.X_fit_, self._names)

    # It never changes, and as the basis of a Series kernel it must survive `clone` as the same one.
    def __sklearn_clone__(self) -> "Expansion":
        return self

    def __deepcopy__(self, memo: object) -> "Expansion":
        return self

    def __call__(self, X: Data) -> Array:
        require_same_columns(X, self._names, "the function's points")
        return self._evaluate(as_points(X, "X"))


def stable_forms(model: Predictor) -> dict[str, Array]:
    forms = {"_primal": model._primal, "_chain": model._chain}
    return {name: form for name, form in forms.items() if form is not None}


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
