"""The two ends of an interval for each row."""

from typing import NamedTuple

from mercer._inputs.arrays import Array


class Band(NamedTuple):
    """A `lower` and an `upper` bound for each row."""

    lower: Array
    upper: Array
