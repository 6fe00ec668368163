"""Ridge regression with the kernel min(s, t) on the unit interval."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mercer import _core
from mercer._arrays import Array
from mercer._runtime import DEFAULT_RESOURCES


def min_kernel_ridge(
    points: ArrayLike, targets: ArrayLike, regularization: float = 0.25
) -> tuple[Array, Callable[[Any], Any]]:
    """Fit f on [0, 1] with f(0) = 0, penalising the integral of f'^2, in O(n log n).

    This is kernel ridge regression with k(s, t) = min(s, t). Repeated points are solved accurately
    even when the regularization is so small that a dense solver would call the system singular.

    Parameters
    ----------
    points : sequence of n numbers in [0, 1]
        In any order, and possibly repeated.
    targets : sequence of n numbers
    regularization : float, default=0.25
        Positive.

    Returns
    -------
    alpha : float64 array of shape (n,)
        The coefficients (G + regularization I)^-1 targets, in the order of `points`.
    predict : function
        Maps a number in [0, 1] to a float, and an array to an array of the same shape. Later
        changes to `alpha` or to the inputs do not affect it.

    Raises
    ------
    ValueError
        For empty or mismatched samples, values that are not finite, a regularization that is not
        positive, or a point outside [0, 1].
    ArithmeticError
        If a coefficient is not finite.
    """
    x, y, penalty = _as_float64(points), _as_float64(targets), float(regularization)
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError("matching nonempty sample vectors required")
    alpha, fitted = _core.min_kernel_ridge(x, y, penalty, DEFAULT_RESOURCES)

    def predict(value: Any) -> Any:
        if np.ndim(value) == 0:
            return fitted.at(float(value))
        values = _as_float64(value)
        return fitted.map(values.ravel(), DEFAULT_RESOURCES).reshape(values.shape)

    return alpha, predict


def _as_float64(values: ArrayLike) -> Array:
    # No copy is needed: the core only reads, and keeps its own sorted copy.
    return np.require(np.asarray(values, dtype=np.float64), requirements="A")
