"""scikit-learn's scalers and imputer, as the core's records and as plain state."""

import warnings
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

_SHARED_STATE = "n_features_in_", "feature_names_in_", "_sklearn_output_config"
_FITTED_STATE = {
    StandardScaler: ("mean_", "var_", "scale_", "n_samples_seen_"),
    MinMaxScaler: ("min_", "scale_", "data_min_", "data_max_", "data_range_", "n_samples_seen_"),
    MaxAbsScaler: ("scale_", "max_abs_", "n_samples_seen_"),
    RobustScaler: ("center_", "scale_"),
    SimpleImputer: ("statistics_",),
}
STEPS = {kind.__name__: kind for kind in _FITTED_STATE}
SCALERS = tuple(kind for kind in _FITTED_STATE if kind is not SimpleImputer)


def state_of(step: Any) -> dict[str, Any]:
    names = *_FITTED_STATE[type(step)], *_SHARED_STATE
    state = step.get_params() | {name: vars(step)[name] for name in names if name in vars(step)}
    if type(step) is SimpleImputer:
        state["missing_values"] = _gap_of(step)
        if "statistics_" in state:
            state |= {"dtype": step._fit_dtype.str, "marked": _marked(step)}
    return dict(state)


def with_state(kind: type, state: dict[str, Any]) -> Any:
    step = kind()
    vars(step).update({name: state[name] for name in step.get_params() if name in state})
    if "statistics_" in state:
        # A fit to made-up rows sets whatever private state this version of scikit-learn needs.
        rows = np.full(
            (2, len(state["statistics_"])), 2 if step.missing_values == 1 else 1, state["dtype"]
        )
        if state["marked"]:
            rows[0, state["marked"]] = step.missing_values
        step.fit(rows)
    names = *_FITTED_STATE[kind], *_SHARED_STATE
    vars(step).update({name: state[name] for name in names if name in state})
    return step


def step_record(step: Any) -> tuple[tuple[str, dict[str, Any]], int]:
    """The record of a step's `transform`, and the number of columns that it gives."""
    if type(step) is SimpleImputer:
        fields = _imputer_fields(step)
        return ("imputer", fields), len(fields["kept"]) + len(fields["marked"])
    offsets, scales = _offsets_and_scales(step)
    limits = None
    if getattr(step, "clip", False):
        limits = [float(end) for end in getattr(step, "feature_range", (-1, 1))]
    if type(step) is MinMaxScaler:
        return _scaler(step, factors=scales, shifts=offsets, limits=limits), step.n_features_in_
    return _scaler(step, offsets=offsets, divisors=scales, limits=limits), step.n_features_in_


def inverse_record(scaler: Any) -> tuple[str, dict[str, Any]]:
    """The record of a scaler's `inverse_transform`."""
    offsets, scales = _offsets_and_scales(scaler)
    if type(scaler) is MinMaxScaler:
        return _scaler(scaler, offsets=offsets, divisors=scales)
    return _scaler(scaler, factors=scales, shifts=offsets)


def _scaler(scaler: Any, **fields: Any) -> tuple[str, dict[str, Any]]:
    # Only StandardScaler rounds its own numbers to the precision of the rows.
    rounds = type(scaler) is StandardScaler
    return "scaler", {
        **fields,
        "dimension": int(scaler.n_features_in_),
        "in_input_precision": rounds,
    }


def _offsets_and_scales(scaler: Any) -> tuple[Any, Any]:
    """`transform` obeys the switches as they are now, whatever they were in the fit."""

    def value(attribute: str, *switches: str) -> Any:
        wanted = all(getattr(scaler, switch, True) for switch in switches)
        found = getattr(scaler, attribute, None) if wanted else None
        return None if found is None else np.asarray(found, np.float64)

    offsets = {StandardScaler: "mean_", MinMaxScaler: "min_"}.get(type(scaler), "center_")
    return value(offsets, "with_mean", "with_centering"), value(
        "scale_", "with_std", "with_scaling"
    )


def _imputer_fields(imputer: SimpleImputer) -> dict[str, Any]:
    """Which columns it keeps depends on scikit-learn's version, so two rows ask it."""
    width, gap, marked = int(imputer.n_features_in_), _gap_of(imputer), _marked(imputer)
    start = float(width if 0 <= gap < width else 0)  # No position may look like a gap.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The rows have no names, and it reports dropped columns.
        rows = np.asarray(
            imputer.transform(np.array([start + np.arange(width), [gap] * width], float)), float
        )
    positions, fills = rows[:, : rows.shape[1] - len(marked)]
    kept = np.rint(positions - start).astype(int).tolist()
    return {
        "dimension": width,
        "gap": float(gap),
        "kept": kept,
        "fills": fills.tolist(),
        "marked": marked,
    }


def _marked(imputer: SimpleImputer) -> list[int]:
    return [] if imputer.indicator_ is None else list(imputer.indicator_.features_.tolist())


def _gap_of(imputer: SimpleImputer) -> Any:
    """Among numbers, None and pandas's NA both mean NaN."""
    gap = imputer.missing_values
    if isinstance(gap, str):
        raise TypeError(f"a saved SimpleImputer takes numbers, but its missing_values is {gap!r}")
    return gap if isinstance(gap, int | float | np.number) else np.nan
