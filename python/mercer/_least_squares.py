"""The least-squares answer for a ridge system that has no Cholesky factor."""

from typing import Any, NamedTuple

import numpy as np

from mercer import _core
from mercer._arrays import Array


class Solution(NamedTuple):
    dual_coef: Array  # n x targets
    intercept: Array
    rkhs_norm: Array
    summary: dict[str, Any]


def reserve_memory(rows: int, resources: _core.Resources) -> None:
    square_arrays = 6  # K, the system, its eigenvectors, and LAPACK's copy and workspace
    _core.check_memory(
        square_arrays * 8 * rows * rows,
        "The system is singular or indefinite, and its least-squares solution",
        "Raise alpha",
        resources,
    )


def solve(gram: Array, y: Array, weights: Array | None, options: _core.RidgeOptions) -> Solution:
    """Solve (S K S + alpha I) u + b s = S y with the least |u|, where S^2 = W and c = S u."""
    n = len(gram)
    alphas = np.array(options.alpha_per_target or [options.alpha])
    s = np.ones((n, 1)) if weights is None else np.sqrt(weights, dtype=np.float64)[:, None]
    y = y.reshape(n, -1).astype(np.float64)
    system = s * gram
    system *= s.T
    noise = n * np.finfo(np.float64).eps * np.abs(system).max()

    # The intercept takes whatever lies along s, so u is sought in the rest of the space.
    along = s / np.linalg.norm(s) if options.fit_intercept else np.zeros((n, 1))
    system -= along @ (along.T @ system)
    system -= (system @ along) @ along.T
    rhs = s * y - along @ (along.T @ (s * y))

    eigenvalues, vectors = np.linalg.eigh(system)
    shifted = eigenvalues[:, None] + alphas
    noise = max(noise, np.sqrt(n) * np.finfo(np.float64).eps * np.abs(eigenvalues).max())
    kept = np.abs(shifted) > noise
    u = vectors @ (vectors.T @ rhs * np.divide(1, shifted, out=np.zeros_like(shifted), where=kept))
    u -= along @ (along.T @ u)

    coef = s * u
    fitted = gram @ coef
    intercept = (along**2).T @ (y - fitted)
    residuals = np.linalg.norm(s * (y - fitted - intercept) - alphas * u, axis=0)
    residual = float(np.max(residuals / np.linalg.norm(rhs, axis=0).clip(np.finfo(float).tiny)))
    if not np.isfinite(coef).all():
        raise ArithmeticError("the coefficients overflow; scale y down or raise alpha")
    # An indefinite kernel has no norm.
    squared_norm = np.sum(coef * fitted, axis=0)
    indefinite = squared_norm < -noise * np.sum(u * u, axis=0)
    summary = {
        "solver": "least_squares",
        "converged": residual <= (options.tol or 1e-8),
        "iterations": 1,
        "residual": residual,
        "rank": int(kept.sum(axis=0).min()),
        "jitter": 0.0,
    }
    norm = np.where(indefinite, np.nan, np.sqrt(squared_norm.clip(0)))
    return Solution(coef, intercept.ravel(), norm, summary)
