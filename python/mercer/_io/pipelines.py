"""Pipelines and TransformedTargetRegressors, as a flat list of steps around a model."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

from sklearn.base import clone, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from mercer._io.objects import ESTIMATORS, NotData, encode
from mercer._io.steps import SCALERS, STEPS

_MOST_STEPS = 32  # C++ loads no more.


class Flattened(NamedTuple):
    steps: list[Any]
    last: Any
    target_scalers: list[Any]  # The predictions pass through their inverses in turn.


def is_ours(model: Any) -> bool:
    return type(model) in ESTIMATORS.values()


def flattened(model: Any) -> Flattened:
    """Raises TypeError for a part that a model file cannot hold, and NotFittedError."""
    targets: list[Any] = []
    *steps, last = parts = _in_order(model, targets) or [model]
    if not (is_ours(last) and all(map(_can_be_step, steps))) or (
        targets and not is_regressor(last)
    ):
        found = " then ".join(type(part).__name__ for part in parts)
        hint = "; save its best_estimator_" if hasattr(model, "best_estimator_") else ""
        raise TypeError(
            "save takes a mercer estimator or transformer, alone or in a Pipeline after mercer's "
            f"transformers and {', '.join(STEPS)}, but got {found}{hint}"
        )
    if len(steps) > _MOST_STEPS:
        raise ValueError(
            f"a saved Pipeline may have {_MOST_STEPS} steps before its model, but has {len(steps)}"
        )
    for part in parts:
        check_is_fitted(part)
    return Flattened(steps, last, targets)


def with_parts_replaced(model: Any, replace: Callable[[Any], Any]) -> Any:
    """A copy in which replace(part) stands for each part that is no container, in their order."""
    if type(model) not in (Pipeline, TransformedTargetRegressor):
        return replace(model)
    changed = copy.copy(model)
    if type(model) is Pipeline:
        changed.steps = [(name, with_parts_replaced(step, replace)) for name, step in model.steps]
    else:
        changed.regressor = clone(model.regressor)  # It may have been fitted before it was wrapped.
        for part in [changed.regressor, *changed.regressor.get_params().values()]:
            if is_ours(part):
                drop_foreign_objects(part)
        changed.regressor_ = with_parts_replaced(model.regressor_, replace)
    return changed


def drop_foreign_objects(estimator: Any) -> list[str]:
    """Resets what only `fit` reads, if it holds the caller's own objects. Returns those names."""
    dropped = []
    for name in ("cv", "_metadata_request"):
        try:
            encode(vars(estimator).get(name))
        except NotData:
            del vars(estimator)[name]
            dropped.append(name)
    return dropped


def _can_be_step(part: Any) -> bool:
    return type(part) in STEPS.values() or (is_ours(part) and hasattr(part, "transform"))


def _in_order(model: Any, targets: list[Any]) -> list[Any]:
    if type(model) is TransformedTargetRegressor:
        check_is_fitted(model)
        if type(model.transformer_) not in SCALERS:
            raise TypeError(
                "a saved TransformedTargetRegressor takes one of "
                f"{', '.join(kind.__name__ for kind in SCALERS)} as its transformer, but got "
                f"{type(model.transformer_).__name__}"
            )
        targets.insert(0, model.transformer_)
        return _in_order(model.regressor_, targets)
    if type(model) is not Pipeline:
        return [model]
    steps = [step for _, step in model.steps if step not in (None, "passthrough")]
    return [part for step in steps for part in _in_order(step, targets)]
