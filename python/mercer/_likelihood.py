"""A Gaussian process's data and route, as a function from hyperparameters to the core's results."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mercer import _core, _pairwise
from mercer._arrays import Array
from mercer._feature_options import feature_options
from mercer._operands import Basis, basis_of
from mercer._regressor import ridge_options
from mercer._route import Route
from mercer._rows import Rows
from mercer.kernels import Kernel


class Likelihood(NamedTuple):
    value: float
    gradient: Array  # by the logarithm of each of the kernel's hyperparameters, then of the noise
    jitter: float


@dataclass(frozen=True)
class Evidence:
    rows: Rows
    route: Route
    centers: Array | None  # under Nystrom; None leaves the choice to the route
    resources: _core.Resources

    def likelihood(
        self, kernel: Kernel | _pairwise.Pairwise, noise: float, with_gradient: bool
    ) -> Likelihood:
        options = ridge_options(self.route, [noise])
        value, gradient, jitter = _core.likelihood(
            self._basis(kernel), self.rows, options, with_gradient, self.resources
        )
        return Likelihood(value, np.array(gradient), jitter)

    def condition(
        self,
        kernel: Kernel | _pairwise.Pairwise,
        noise: float,
        mean: _core.Model | None = None,
        jitter: float = 0.0,
    ) -> _core.Process:
        """With the mean and the jitter of an earlier fit, nothing is solved."""
        options = ridge_options(self.route, [noise])
        return _core.condition(
            self._basis(kernel), self.rows, options, mean, jitter, self.resources
        )

    def with_centers(self, kernel: Kernel | _pairwise.Pairwise) -> "Evidence":
        """Fixes Nystrom's centres, which would otherwise move with the kernel."""
        nystrom = self.route["approximation"] == "nystrom"
        if not nystrom or self.centers is not None or not isinstance(kernel, Kernel):
            return self
        options = feature_options(self.route["draws"], self.route["centers"])
        x, _, weights = self.rows
        features = _core.nystrom(kernel._build(), x, weights, options, self.resources)
        return replace(self, centers=features.centers())

    def streams(self, kernel: Kernel | _pairwise.Pairwise, noise: float) -> bool:
        """Whether the likelihood's gradient takes time in proportion to the rows."""
        if self.route["approximation"] is not None:
            return self.route["approximation"] == "nystrom"
        return (
            isinstance(kernel, Kernel)
            and noise > 0
            and self.route["solver"] in ("auto", "state_space")
            and _core.has_chain(kernel._build(), self.rows.x.shape[1])
        )

    def _basis(self, kernel: Kernel | _pairwise.Pairwise) -> Basis:
        native = kernel._build() if isinstance(kernel, Kernel) else None
        return basis_of(native, self.centers, self.resources)
