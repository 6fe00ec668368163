"""Kernel ridge regression."""

import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch

from mercer import _core, _least_squares, _pairwise
from mercer._arrays import Array, Data, as_columns, as_points, as_weights, to_dense
from mercer._estimator import KernelExpansion
from mercer._least_squares import Solution
from mercer._parameters import as_choice, as_flag, as_real, as_reals
from mercer._runtime import use_resources
from mercer.kernels import Kernel

_SOLVERS = {"auto": _core.Solver.automatic, "cholesky": _core.Solver.cholesky}


class KernelRidge(MultiOutputMixin, RegressorMixin, KernelExpansion):
    """Exact kernel ridge regression; a replacement for scikit-learn's.

    Minimises sum_i w_i (y_i - f(x_i) - b)^2 + alpha |f|^2, in float64 whatever the input's type.
    If the system is singular or indefinite, it warns and gives the least-squares solution.

    Parameters
    ----------
    alpha : float or array of shape (n_targets,), default=1
        The penalty, at least 0. Targets with the same alpha share one factorisation.
    kernel : Kernel, str or callable, default="linear"
        An object from `mercer.kernels`, a name that `sklearn.metrics.pairwise_kernels` knows,
        "precomputed" (X is then the kernel matrix), or a function of two rows.
    gamma, degree, coef0 : float
        Parameters of the named kernels, as in scikit-learn. gamma=None means 1 / n_features
        (1 for "chi2"). A gamma beside a kernel object is an error.
    kernel_params : dict, default=None
        Keyword arguments for a callable kernel.
    fit_intercept : bool, default=False
        Solve for an unpenalised b together with f. That is not the same as centring y.
    solver : {"auto", "cholesky"}, default="auto"
        Changes the cost, never the problem. Cholesky takes n^3 / 3 flops and 4 n^2 bytes.
    tol : float, default=None
        The relative residual to reach; None means 1e-8. Missing it is a ConvergenceWarning.
    max_memory : float, default=None
        Bytes that a call may allocate; None means 90% of what is available, within a container's
        limit. A call that needs more raises MemoryError before it starts.
    n_jobs : int, default=None
        Threads, up to the number of processors. None follows OpenMP, and -1 uses every processor.
        Results do not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    dual_coef_ : array of shape (n_samples,) or (n_samples, n_targets)
        The coefficients c of f = sum_j c_j k(., x_j). Read-only.
    X_fit_ : array or sparse matrix of shape (n_samples, n_features)
        A copy of the training points. A precomputed matrix is not copied, nor read again.
    intercept_ : float or array of shape (n_targets,)
    rkhs_norm_ : float or array of shape (n_targets,)
        sqrt(c'Kc); NaN if an indefinite kernel makes c'Kc negative.
    summary_ : Bunch
        `solver` ("cholesky" or "least_squares"), `converged`, `iterations`, `residual` (relative,
        recomputed from the kernel), `rank`, `jitter` (always 0) and `seconds`.
    n_iter_ : int
        Solves with the factor: 1, unless the solution needed refining.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    """

    def __init__(
        self,
        alpha: ArrayLike = 1,
        *,
        kernel: Kernel | str | Callable[..., float] = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        solver: str = "auto",
        tol: float | None = None,
        max_memory: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> "KernelRidge":
        """Fit to X (n_samples, n_features) and y (n_samples,) or (n_samples, n_targets).

        `sample_weight` is one number or one for each row: none negative, and not all zero.
        A fit that fails or is interrupted leaves the estimator as it was.
        """
        start = time.perf_counter()
        options = self._options()
        if y is None:
            raise ValueError("KernelRidge requires y to be passed, but the target y is None")
        points, targets = as_points(X, "X"), as_columns(y, "y")
        weights = as_weights(sample_weight, points.shape[0])
        features = self._describe_features(X)
        kernel = _pairwise.resolve_kernel(
            self.kernel, self.gamma, self.degree, self.coef0, self.kernel_params, points
        )
        with use_resources(self.n_jobs, self.max_memory, self.verbose) as resources:
            model, solution = _solve(kernel, points, targets, weights, options, resources)
        _warn_about(solution.summary)

        centers = points if _pairwise.is_precomputed(kernel) else points.copy()
        single = targets.ndim == 1
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(features)
        self._fitted_kernel = kernel
        self._adopt("X_fit_", centers)
        self._adopt("dual_coef_", solution.dual_coef.ravel() if single else solution.dual_coef)
        self.intercept_ = solution.intercept.item() if single else solution.intercept
        self.rkhs_norm_ = solution.rkhs_norm.item() if single else solution.rkhs_norm
        self.summary_ = Bunch(**{**solution.summary, "seconds": time.perf_counter() - start})
        self.n_iter_ = self.summary_.iterations
        if model is not None:
            self._model = model
        return self

    def predict(self, X: Data) -> Array:
        """Predictions, shaped like the rows of y: computed in float64, and float32 if X is.

        With kernel="precomputed", X holds the kernel between the new and the training points.
        """
        return self._evaluate(X)

    def _options(self) -> _core.RidgeOptions:
        options = _core.RidgeOptions()
        alphas = as_reals(self.alpha, "alpha")
        if len(alphas) == 1:
            options.alpha = alphas[0]
        else:
            options.alpha_per_target = alphas
        options.fit_intercept = as_flag(self.fit_intercept, "fit_intercept")
        options.solver = as_choice(self.solver, "solver", _SOLVERS)
        options.tol = None if self.tol is None else as_real(self.tol, "tol")
        options.require_convergence = False
        return options


def _solve(
    kernel: Kernel | _pairwise.Pairwise,
    points: Any,
    y: Array,
    weights: Array | None,
    options: _core.RidgeOptions,
    resources: _core.Resources,
) -> tuple[_core.Model | None, Solution]:
    if isinstance(kernel, Kernel):
        native, x = kernel._build(), to_dense(points, "X", resources)
        # Once the solver is done, X_fit_ stands beside the core's packed copy.
        _core.check_memory(x.nbytes + 8 * x.size, "Keeping X", "Fit fewer rows", resources)
    else:
        solver_bytes = _core.check_ridge_problem(points.shape[0], y, weights, options)
        native, x = None, _pairwise.training_matrix(kernel, points, solver_bytes, resources)
    return _solve_or_fall_back(native, x, y, weights, options, resources)


def _solve_or_fall_back(
    kernel: _core.Kernel | None,
    x: Array,
    y: Array,
    weights: Array | None,
    options: _core.RidgeOptions,
    resources: _core.Resources,
) -> tuple[_core.Model | None, Solution]:
    with suppress(_core.SingularError):
        model = _core.fit_ridge(kernel, x, y, weights, options, resources)
        return model, Solution(
            model.dual_coef(), model.intercept().ravel(), model.rkhs_norm().ravel(), model.summary()
        )
    if not options.alpha_per_target:
        _least_squares.reserve_memory(len(x), resources)
        x = x.astype(np.float64, copy=False)
        gram = x if kernel is None else kernel.gram(x, None, resources)
        return None, _least_squares.solve(gram, y, weights, options)

    # Only the targets whose own alpha is too small fall back.
    alphas, options.alpha_per_target = np.array(options.alpha_per_target), []
    groups = [np.flatnonzero(alphas == alpha) for alpha in np.unique(alphas)]
    parts = []
    for group in groups:
        options.alpha = alphas[group[0]]
        parts.append(_solve_or_fall_back(kernel, x, y[:, group], weights, options, resources)[1])
    return None, _least_squares.join(parts, groups)


def _warn_about(summary: dict[str, Any]) -> None:
    if summary["solver"] == "least_squares":
        warnings.warn(
            "Singular matrix: the kernel matrix plus alpha is not positive definite, so this is "
            f"the least-squares solution (relative residual {summary['residual']:.1e}). "
            "Raise alpha, or scale the features.",
            UserWarning,
            stacklevel=3,
        )
    elif not summary["converged"]:
        warnings.warn(
            f"The relative residual is {summary['residual']:.1e}, above tol, because the system is "
            "ill-conditioned. Raise alpha or tol, or scale the features.",
            ConvergenceWarning,
            stacklevel=3,
        )
