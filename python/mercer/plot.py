"""Pictures, by Matplotlib: install mercer with its `plot` extra.

Each function draws on `ax`, or else on a new figure, and returns the axes.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mercer._gaussian_process import GaussianProcess
from mercer._inputs import frames
from mercer._inputs.arrays import Array, Data, as_columns, plain_points, plain_vector
from mercer._inputs.parameters import as_count, as_finite
from mercer._ridge_cv import KernelRidgeCV
from mercer._tabular import TabularClassifier, TabularRegressor
from mercer.bandit import Optimizer
from mercer.rkhs import Spectrum

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["fit", "gain", "importances", "leave_one_out", "progress", "spectrum"]

_GRID = 400


def fit(
    model: Any,
    X: Data,
    y: Data = None,
    *,
    width: float = 2.0,
    include_noise: bool = False,
    limits: tuple[float, float] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A regression on one feature, over the range of X or `limits`, with the data if y is given.

    A Gaussian process has a band of `width` standard deviations on either side.
    """
    points = plain_points(X, "X")
    if points.shape[1] != 1:
        raise ValueError(f"a fit can be drawn over one feature, but X has {points.shape[1]}")
    low, high = (points.min(), points.max()) if limits is None else limits
    grid = np.linspace(low, high, _GRID)
    labels = frames.column_labels(X)
    rows = frames.frame_like(X, grid[:, None]) if labels else grid[:, None]
    values = None
    if y is not None:
        values = plain_vector(np.atleast_1d(as_columns(y, "y").squeeze()), "y", len(points))
    mean = np.reshape(model.predict(rows), (_GRID, -1))
    if mean.shape[1] != 1:
        raise ValueError(f"a fit can be drawn for one target, but the model has {mean.shape[1]}")
    ax = ax or _new_axes()
    (line,) = ax.plot(grid, mean[:, 0], label="fit")
    if isinstance(model, GaussianProcess):
        std = model.predict(rows, return_std=True, include_noise=include_noise)[1].ravel()
        half = as_finite(width, "width", least=0) * std
        band = mean[:, 0] - half, mean[:, 0] + half
        ax.fill_between(
            grid, *band, color=line.get_color(), alpha=0.2, lw=0, label=f"± {width:g} std"
        )
    if values is not None:
        ax.plot(points[:, 0], values, ".", color="0.25", markersize=4, label="data")
    ax.set_xlabel(str(labels[0]) if labels else "x", parse_math=False)
    ax.set_ylabel(str(frames.series_name(y) or "y"), parse_math=False)
    ax.legend()
    return ax


def spectrum(
    spectrum: Spectrum, n_functions: int = 4, *, ax: "Sequence[Axes] | None" = None
) -> "Sequence[Axes]":
    """The eigenvalues and, on a second axes if the points have one feature, the first functions."""
    points = spectrum._functions.X_fit_
    shown = min(as_count(n_functions, "n_functions", least=0), spectrum.rank)
    panels = 2 if points.shape[1] == 1 and shown else 1
    axes = list(np.ravel(np.asarray(_new_axes(panels) if ax is None else ax, dtype=object)))
    if len(axes) < panels:
        raise ValueError("ax must be two axes, or n_functions 0")
    axes[0].semilogy(np.arange(spectrum.rank) + 1, spectrum.eigenvalues[: spectrum.rank], ".-")
    axes[0].set(xlabel="index", ylabel="eigenvalue")
    if panels == 2:
        grid = np.linspace(points.min(), points.max(), _GRID)
        for number, values in enumerate(spectrum._combined(shown, np.eye(shown))(grid[:, None]).T):
            axes[1].plot(grid, values, label=str(number + 1))
        axes[1].set(xlabel="x", ylabel="eigenfunction")
        axes[1].legend(ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    return axes


def leave_one_out(model: KernelRidgeCV, *, ax: "Axes | None" = None) -> "Axes":
    """The validation error against alpha, summed over the targets, for each length scale."""
    check_is_fitted(model, "cv_errors_")
    state = vars(model)
    alphas, errors = state["alphas_"], state["cv_errors_"].sum(axis=2)
    order = np.argsort(alphas)
    ax = ax or _new_axes()
    for factor, curve in zip(state["length_scales_"], errors, strict=True):
        ax.loglog(alphas[order], curve[order], label=f"{factor:.3g}")
    best = np.unravel_index(errors.argmin(), errors.shape)
    ax.plot(alphas[best[1]], errors[best], "o", color="black")
    # Tiny alphas can be off by orders of magnitude, which would flatten the rest.
    ax.set_ylim(top=min(ax.get_ylim()[1], 2 * np.max(errors[:, order[-1]])))
    ax.set(xlabel="alpha", ylabel="mean squared error")
    if len(errors) > 1:
        ax.legend(title="length scale times", ncols=2, fontsize="small")
    return ax


def importances(
    model: TabularRegressor | TabularClassifier,
    n_columns: int = 15,
    *,
    ax: "Sequence[Axes] | None" = None,
) -> "Sequence[Axes]":
    """A tabular model's most important columns and, on a second axes, its members' errors."""
    check_is_fitted(model)
    state, count = vars(model), as_count(n_columns, "n_columns")
    shares, summary = state["feature_importances_"], state["summary_"]
    names = state.get("feature_names_in_", [f"column {j}" for j in range(len(shares))])
    axes = list(np.ravel(np.asarray(_new_axes(2) if ax is None else ax, dtype=object)))
    if len(axes) < 2:
        raise ValueError("ax must be two axes")
    order = np.argsort(-shares, kind="stable")[:count]
    _bars(axes[0], [names[j] for j in order], shares[order], "C0")
    axes[0].set_xlabel("importance")
    members = [f"{each.name} ({each.weight:.0%})" for each in summary.members]
    errors = [*(each.error for each in summary.members), summary.error, summary.baseline_error]
    _bars(
        axes[1],
        [*members, "whole model", "no model"],
        errors,
        ["C0"] * len(members) + ["C1", "0.7"],
    )
    axes[1].set_xlabel(
        "held-out error" + (" rate" if isinstance(model, TabularClassifier) else " (RMSE)")
    )
    return axes


def gain(curves: Data | Mapping[str, Data], *, ax: "Axes | None" = None) -> "Axes":
    """One result of `rkhs.information_gain_curve`, or a dict of them by label."""
    named = curves if isinstance(curves, Mapping) else {"": curves}
    gains: dict[str, Array] = {str(k): plain_vector(v, "a curve") for k, v in named.items()}
    ax = ax or _new_axes()
    lines = [ax.loglog(np.arange(len(curve)) + 1, curve)[0] for curve in gains.values()]
    ax.set(xlabel="points", ylabel="information gain (nats)")
    if isinstance(curves, Mapping):
        for label in ax.legend(lines, gains).get_texts():
            label.set_parse_math(False)
    return ax


def progress(
    optimizer: Optimizer, optimum: float | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Each value and the best so far; with the `optimum` known, their distances from it."""
    values, sign = optimizer.history.y, optimizer._sign
    best = sign * np.maximum.accumulate(sign * values)
    ax = ax or _new_axes()
    if optimum is not None:
        values, best = (np.abs(v - as_finite(optimum, "optimum")) for v in (values, best))
        ax.set_yscale("log")
    calls = np.arange(len(values)) + 1
    ax.plot(calls, values, ".", color="0.5", label="each")
    ax.step(calls, best, where="post", label="best so far")
    ax.set(xlabel="evaluations", ylabel="value" if optimum is None else "regret")
    ax.legend()
    return ax


def _bars(ax: "Axes", names: Sequence[str], lengths: Any, colors: Any) -> None:
    ax.barh(np.arange(len(names)), lengths, color=colors)
    ax.set_yticks(np.arange(len(names)), names, parse_math=False)
    ax.invert_yaxis()


def _new_axes(panels: int = 1) -> Any:
    from matplotlib import pyplot  # an optional dependency

    return pyplot.subplots(1, panels, figsize=(2 + 3.5 * panels, 3.4), layout="constrained")[1]
