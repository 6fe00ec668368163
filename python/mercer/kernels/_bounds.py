"""A kernel's continuous parameters one by one, with the limits that the caller set on tuning."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mercer._inputs.parameters import as_reals

Bounds: TypeAlias = dict[str, Any] | None


class Parameter(NamedTuple):
    """A parameter of a kernel family, as the core describes it."""

    name: str
    role: str
    whole: bool
    many: bool

    @property
    def is_tuned(self) -> bool:
        return self.role != "fixed"


class Tunable(NamedTuple):
    name: str
    value: float
    limits: tuple[float, float] | None  # equal if it is fixed; None if the caller set none


def tunables_of(parameters: dict[Parameter, Any], bounds: Bounds) -> list[Tunable]:
    if not isinstance(bounds, dict | None):
        raise TypeError(f"bounds must be a dict such as {{'period': 'fixed'}}, got {bounds!r}")
    tuned = [parameter.name for parameter in parameters]
    for name in bounds or {}:
        if name not in tuned:
            raise ValueError(f"bounds names {name!r}, but this kernel tunes {tuned}")
    tunables: list[Tunable] = []
    for (name, role, *_), given in parameters.items():
        values = as_reals(given, name)
        names = [f"{name}[{i}]" for i in range(len(values))] if np.ndim(given) else [name]
        limits = as_limits(
            (bounds or {}).get(name), values, f"bounds[{name!r}]", role == "matrix_entry"
        )
        tunables += map(Tunable, names, values, limits)
    return tunables


def as_limits(
    given: Any, values: list[float], name: str, signed: bool = False
) -> list[tuple[float, float] | None]:
    """From None, "fixed", one pair, or a pair for each value."""
    if given is None:
        return [None] * len(values)
    if isinstance(given, str) and given == "fixed":
        return [(value, value) for value in values]
    pairs = np.asarray(given, dtype=object)
    if pairs.shape not in ((2,), (len(values), 2)):
        raise ValueError(
            f"{name} must be 'fixed', a pair (low, high) or a pair for each value, got {given!r}"
        )
    ends = as_reals(np.broadcast_to(pairs, (len(values), 2)).ravel(), name)
    limits = list(zip(ends[::2], ends[1::2], strict=True))
    least, rule = (-math.inf, "low <= high") if signed else (0, "0 < low <= high")
    if not all(least < low <= high < math.inf for low, high in limits):
        raise ValueError(f"{name} must be finite, with {rule}, got {given!r}")
    return [*limits]
