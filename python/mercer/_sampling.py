"""Whole functions that are drawn from a Gaussian process's posterior."""

import numpy as np

from mercer import _core
from mercer._base.estimator import Versioned
from mercer._base.native import NativeFunction
from mercer._base.predictor import Predictor
from mercer._inputs.arrays import Array, Data
from mercer._inputs.parameters import as_seed
from mercer._inputs.precision import warn_about_float32


class Term(Predictor):
    """Some functions on one kernel. Pickles name this class."""

    @classmethod
    def of(cls, mean: Predictor, model: _core.Model) -> "Term":
        term, kernel = cls(), mean._fitted_kernel
        native = NativeFunction.of(kernel, model, flat=False)
        term._replace_fit(
            {"_native": native, "_fitted_kernel": kernel, "n_features_in_": mean.n_features_in_}
        )
        return term


class SampledFunctions(Versioned):
    """Posterior draws. Calling this with X gives their values, shaped as by `sample_y`.

    It pickles, and stays the same when the model that gave it is fitted again.
    """

    _scales: Array | float = 1.0  # The terms are draws of each target over its scale.

    def __init__(
        self, mean: Predictor, priors: list[Term], update: Term, scales: Array | float = 1.0
    ) -> None:
        self._mean, self._priors, self._update, self._scales = mean, priors, update, scales

    def __call__(self, X: Data) -> Array:
        points = self._mean._new_points(X)
        with self._mean._resources() as resources:
            # In float64, since the prior draw and its update cancel near the data.
            x = points.astype(np.float64, copy=False)
            mean = self._mean._native.core.predict(x, resources)
            priors = [prior._native.core for prior in self._priors]
            values = _core.values_of_draws(priors, self._update._native.core, x, resources)
        values = values.reshape(*mean.shape, -1)
        values *= np.reshape(self._scales, (-1, 1))
        values += mean[:, :, None]
        values = values[:, 0] if np.ndim(self._mean.intercept_) == 0 else values
        if self._mean._coarse_targets and points.dtype == np.float32:
            warn_about_float32(self._mean._coarse_targets, self._mean.intercept_)
        return values.astype(points.dtype, copy=False)

    def _gradient_of_only_draw(self, x: Array) -> Array:
        """For one draw of one target, at float64 rows."""
        with self._mean._resources() as resources:
            mean, *terms = (
                part._native.core.gradient(x, resources)
                for part in (self._mean, self._update, *self._priors)
            )
        gradient: Array = mean + self._scales * np.sum(terms, axis=0)
        return gradient


def draw_terms(
    mean: Predictor,
    process: _core.Process,
    count: int,
    n_components: int,
    random: np.random.Generator,
    resources: _core.Resources,
) -> tuple[list[Term], Term]:
    priors, update = process.draw_functions(count, n_components, _Source(random), resources)
    return [Term.of(mean, prior) for prior in priors], Term.of(mean, update)


class _Source:
    """The core takes its random numbers from the caller's generator through these methods."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random

    def feature_seed(self) -> int:
        return as_seed(self._random)

    def update_seed(self) -> int:
        return int(self._random.integers(2**63))

    def normals(self, rows: int, columns: int) -> Array:
        return self._random.standard_normal((rows, columns))
