"""What a point is worth trying, given the model: larger is better."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from mercer._gaussian_process import GaussianProcess
from mercer._inputs.arrays import Array
from mercer.kernels import Custom, Series

Function = Callable[[Array], Array]
# From the mean and the std, this gives the score and its derivatives by those two.
Formula = Callable[[Array, Array], tuple[Array, Array, Array]]


class Score(NamedTuple):
    values: Function
    # This gives the values too. It is None for a kernel that has no derivative.
    with_gradients: Callable[[Array], tuple[Array, Array]] | None


class Belief(NamedTuple):
    model: GaussianProcess
    # It has also seen the points that have no value, at the model's own mean (a kriging believer).
    believer: GaussianProcess

    def moments(self, x: Array) -> tuple[Array, Array]:
        mean, std = self.believer.predict(x, return_std=True)
        return mean if self.believer is self.model else self.model.predict(x), std

    def score(self, formula: Formula) -> Score:
        def with_gradients(x: Array) -> tuple[Array, Array]:
            mean, std = self.moments(x)
            of_mean, of_variance = self.believer.predict_gradient(x, return_variance=True)
            if self.believer is not self.model:
                of_mean = self.model.predict_gradient(x)
            values, by_mean, by_std = formula(mean, std)
            by_variance = by_std / np.where(std > 0, 2 * std, np.inf)
            return values, by_mean[:, None] * of_mean + by_variance[:, None] * of_variance

        return _score(self.model, lambda x: formula(*self.moments(x))[0], with_gradients)


def upper_bound(belief: Belief, sign: int, width: float) -> Score:
    def formula(mean: Array, std: Array) -> tuple[Array, Array, Array]:
        return sign * mean + width * std, np.full_like(mean, sign), np.full_like(std, width)

    return belief.score(formula)


def sampled_function(model: GaussianProcess, sign: int, random: np.random.Generator) -> Score:
    draw = model.sample_functions(1, random, n_components=1024)

    def values(x: Array) -> Array:
        return sign * draw(x)[:, 0]

    return _score(model, values, lambda x: (values(x), sign * draw._gradient_of_only_draw(x)))


def log_expected_improvement(belief: Belief, sign: int) -> Score:
    """In logarithms, since the improvement itself rounds to zero nearly everywhere."""
    best = (sign * belief.model.predict(belief.model.X_fit_)).max()

    def formula(mean: Array, std: Array) -> tuple[Array, Array, Array]:
        shortfall = best - sign * mean
        std = np.maximum(std, 1e-6 * np.abs(shortfall) + 1e-150)
        level = shortfall / std
        excess = log_normal_excess(level)
        by_mean = sign * np.exp(special.log_ndtr(-level) - excess) / std
        by_std = np.exp(-(level**2) / 2 - excess) / (math.sqrt(2 * math.pi) * std)
        return np.log(std) + excess, by_mean, by_std

    return belief.score(formula)


def _score(
    model: GaussianProcess, values: Function, with_gradients: Callable[[Array], tuple[Array, Array]]
) -> Score:
    parts = [model.kernel_, *model.kernel_.get_params().values()]
    has_code = any(isinstance(part, Custom | Series) for part in parts)
    return Score(values, None if has_code else with_gradients)


def log_normal_excess(level: Array) -> Array:
    """log E max(0, z - level) for a standard normal z."""
    above, below = np.maximum(level, 0), np.minimum(level, 0)
    log_density = -(level**2) / 2 - math.log(2 * math.pi) / 2
    mills_ratio = math.sqrt(math.pi / 2) * special.erfcx(above / math.sqrt(2))
    beyond = log_density + np.log1p(-above * mills_ratio)
    within = np.log(np.exp(-(below**2) / 2) / math.sqrt(2 * math.pi) - below * special.ndtr(-below))
    logarithms: Array = np.where(level > 0, beyond, within)
    return logarithms
