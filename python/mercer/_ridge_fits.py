"""The ways to fit a ridge problem: exactly, on centres, or on random features."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mercer import _core, _least_squares, _operands, _pairwise
from mercer._arrays import Array, to_dense
from mercer._least_squares import Solution
from mercer.kernels import Kernel


class Problem(NamedTuple):
    y: Array
    weights: Array | None
    options: _core.RidgeOptions
    resources: _core.Resources


class Fit(NamedTuple):
    solution: Solution
    centers: Any  # None under random features
    model: _core.Model | None  # None if the solution is not the core's


def fit_ridge(
    kernel: Kernel | _pairwise.Pairwise, points: Any, given: Any, problem: Problem
) -> Fit:
    """`given` is the caller's own centres, or None."""
    y, weights, options, resources = problem
    if options.approximation == _core.Approximation.none:
        return _fit_exactly(kernel, points, problem)
    native, x, centers = _operands.for_fit(kernel, points, given, options.approximation, resources)
    if native is None or centers is None:
        model = _core.fit_ridge(native, x, *problem)
    else:
        _core.check_ridge_problem(points.shape[0], y, weights, options)
        model = _core.fit_ridge_on(_core.nystrom_at(native, centers, resources), x, *problem)
    if options.approximation == _core.Approximation.random_features:
        return fit_of(model, None)
    return fit_of(model, _operands.kept_centers(model, kernel, points, given))


def _fit_exactly(kernel: Kernel | _pairwise.Pairwise, points: Any, problem: Problem) -> Fit:
    y, weights, options, resources = problem
    if isinstance(kernel, Kernel):
        native, x = kernel._build(), to_dense(points, "X", resources)
        # Once the solver is done, X_fit_ stands beside the core's packed copy.
        _core.check_memory(x.nbytes + 8 * x.size, "Keeping X", "Fit fewer rows", resources)
    else:
        solver_bytes = _core.check_ridge_problem(points.shape[0], y, weights, options)
        native, x = None, _pairwise.training_matrix(kernel, points, solver_bytes, resources)
    solution, model = _solve_or_fall_back(native, x, problem, held=0 if x is points else x.nbytes)
    return Fit(solution, points if _pairwise.is_precomputed(kernel) else points.copy(), model)


def fit_of(model: _core.Model, centers: Any) -> Fit:
    coef = model.coef() if centers is None else model.dual_coef()
    return Fit(solution_of(model, coef), centers, model)


def solution_of(model: _core.Model, coef: Array) -> Solution:
    summary = model.summary()
    primal = model.coef() if model.coef().size and model.dual_coef().size else None
    return Solution(coef, model.intercept().ravel(), model.rkhs_norm().flatten(), summary, primal)


def _solve_or_fall_back(
    kernel: _core.Kernel | None, x: Array, problem: Problem, held: int
) -> tuple[Solution, _core.Model | None]:
    y, weights, options, resources = problem
    with suppress(_core.SingularError):
        model = _core.fit_ridge(kernel, x, y, weights, options, resources.beside(held))
        return solution_of(model, model.dual_coef()), model
    if not options.alpha_per_target:
        return _least_squares.solve(kernel, x, *problem), None

    # Only the targets whose own alpha is too small fall back.
    alphas, options.alpha_per_target = np.array(options.alpha_per_target), []
    groups = [np.flatnonzero(alphas == alpha) for alpha in np.unique(alphas)]
    parts = []
    for group in groups:
        options.alpha = alphas[group[0]]
        parts.append(_solve_or_fall_back(kernel, x, problem._replace(y=y[:, group]), held)[0])
    return _least_squares.join(parts, groups), None
