"""What the models that solve a ridge system share: their options, warnings and attributes."""

import time
import warnings
from typing import Any, TypedDict

from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch

from mercer import _core, _pairwise
from mercer._arrays import Data, as_columns, as_points, as_weights
from mercer._feature_options import Draws, feature_options, fix_draws, given_centers
from mercer._parameters import as_choice, as_real, as_whole
from mercer._predictor import Predictor
from mercer._ridge_fits import Fit
from mercer._rows import Rows
from mercer.kernels import Kernel

_SOLVERS = {
    "auto": _core.Solver.automatic,
    "cholesky": _core.Solver.cholesky,
    "cg": _core.Solver.cg,
    "state_space": _core.Solver.state_space,
}
_APPROXIMATIONS = {
    "nystrom": _core.Approximation.nystrom,
    "random_features": _core.Approximation.random_features,
}


class Route(TypedDict):
    """The shared parameters as a fit found them, with the seed fixed. Fitted models pickle it."""

    intercept: bool
    solver: str
    approximation: str | None
    draws: Draws
    centers: str  # how to choose them, unless they are given
    tol: float | None
    max_iter: int | None


class Regressor(MultiOutputMixin, RegressorMixin, Predictor):
    solver: str
    approximation: str | None
    n_components: int
    centers: Data
    sampling: str
    tol: float | None
    max_iter: int | None
    random_state: Any

    def _route(self, intercept: bool) -> Route:
        # An exact fit leaves the caller's random numbers alone.
        seed = 0 if self.approximation is None else self.random_state
        return Route(
            intercept=intercept,
            solver=self.solver,
            approximation=self.approximation,
            draws=fix_draws(self.n_components, self.sampling, seed),
            centers=self.centers if isinstance(self.centers, str) else "uniform",
            tol=None if self.tol is None else as_real(self.tol, "tol"),
            max_iter=None if self.max_iter is None else as_whole(self.max_iter, "max_iter"),
        )

    def _rows(self, X: Data, y: Data, sample_weight: Data) -> Rows:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        points = as_points(X, "X")
        return Rows(points, as_columns(y, "y"), as_weights(sample_weight, points.shape[0]))

    def _given_centers(self, kernel: Kernel | _pairwise.Pairwise, X: Data, rows: Rows) -> Any:
        if self.approximation != "nystrom":
            return None
        return given_centers(self.centers, kernel, X, rows.x.shape[1])

    def _keep(self, fitted: dict[str, Any], fit: Fit) -> None:
        native_kernel = isinstance(fitted["_fitted_kernel"], Kernel)
        on_row_numbers = self.approximation == "nystrom" and not native_kernel
        self._replace_fit(fitted, None if on_row_numbers else fit.model)


def ridge_options(route: Route, alphas: list[float]) -> _core.RidgeOptions:
    options = _core.RidgeOptions()
    if len(alphas) == 1:
        options.alpha = alphas[0]
    else:
        options.alpha_per_target = alphas
    options.fit_intercept = route["intercept"]
    options.solver = as_choice(route["solver"], "solver", _SOLVERS)
    if route["approximation"] is not None:
        options.approximation = as_choice(route["approximation"], "approximation", _APPROXIMATIONS)
    options.features = feature_options(route["draws"], route["centers"])
    options.tol, options.max_iter = route["tol"], route["max_iter"]
    options.require_convergence = False
    return options


def fitted_attributes(
    fit: Fit, kernel: Kernel | _pairwise.Pairwise, route: Route, rows: Rows, start: float
) -> dict[str, Any]:
    coef, intercept, norm, summary, primal = fit.solution
    if rows.y.ndim == 1:
        coef, intercept, norm = coef.ravel(), intercept.item(), norm.item()
    function = (
        {"coef_": coef} if fit.centers is None else {"X_fit_": fit.centers, "dual_coef_": coef}
    )
    return {
        **function,
        "_fitted_kernel": kernel,
        "_draws": route["draws"] if fit.centers is None else None,
        "_primal": primal,
        "_chain": fit.model.chain() if fit.model and summary["solver"] == "state_space" else None,
        "intercept_": intercept,
        "rkhs_norm_": norm,
        "summary_": Bunch(**{**summary, "seconds": time.perf_counter() - start}),
        "n_iter_": summary["iterations"],
    }


def warn_about(fit: Fit, options: _core.RidgeOptions, alpha: str = "alpha") -> None:
    """For the caller of the method that calls this. `alpha` is that method's name for it."""
    summary = fit.solution.summary
    if fit.model is None:
        warnings.warn(
            "Singular matrix: the kernel matrix plus alpha is not positive definite, so this is "
            f"the least-squares solution (relative residual {summary['residual']:.1e}). "
            "Raise alpha, or scale the features.",
            UserWarning,
            stacklevel=3,
        )
    elif not summary["converged"]:
        message = _core.explain_shortfall(fit.model, options, alpha)
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
