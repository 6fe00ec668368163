"""Where the optimiser may look, and how it finds the best score there."""

import numpy as np
from scipy import optimize
from scipy.stats import qmc

from mercer._inputs import sparse_rows
from mercer._inputs.arrays import Array, Data, finite_points, plain_points
from mercer.bandit._acquisitions import Score
from mercer.bandit._exclusions import Exclusions

_SCANNED = 2000
_CLIMBS = 5
_DIFFERENCE = 1e-5  # of each side
# A climb may end at an excluded point, so these shares of its way are considered too.
_SHARES_OF_THE_WAY = np.array([1, 0.99, 0.9, 0.75, 0.5, 0.25, 0])


class Box:
    resolution = 1e-6  # Points that are nearer than this share of each side are the same.

    def __init__(self, bounds: Data, random: np.random.Generator) -> None:
        pairs = np.asarray(bounds, dtype=object)
        if pairs.ndim != 2 or pairs.shape[1] != 2:
            raise ValueError(
                f"bounds must have a pair (low, high) for each feature, got {bounds!r}"
            )
        self.low, self.high = plain_points(bounds, "bounds").T.copy()
        with np.errstate(over="ignore"):
            self.sides = self.high - self.low
        if not np.all((self.sides > 0) & np.isfinite(self.sides)):
            raise ValueError(f"bounds must have low < high for each feature, got {bounds!r}")
        self._seed, self._spread = int(random.integers(2**63)), 0

    def require_inside(self, points: Array) -> None:
        slack = 1e-6 * np.maximum(np.abs(self.low), np.abs(self.high))  # for a trip through float32
        outside = ((points < self.low - slack) | (points > self.high + slack)).any(axis=1)
        if outside.any():
            raise ValueError(f"x must lie within the bounds, but {points[outside][0]} does not")

    def spread(self) -> Array:
        """The next point of a sequence that fills the box evenly."""
        self._spread += 1
        sequence = qmc.Sobol(len(self.sides), seed=self._seed)
        return self._place(sequence.random_base2(self._spread.bit_length())[self._spread - 1])

    def best(
        self, score: Score, leaders: Array, excluded: Exclusions, random: np.random.Generator
    ) -> Array:
        """Scans the box and the surroundings of the leading points, then climbs from the best."""
        width = len(self.sides)
        near = ((leaders - self.low) / self.sides)[
            random.integers(len(leaders), size=_SCANNED // 8)
        ]
        near += random.normal(size=near.shape) * 10 ** random.uniform(-3, -1, (len(near), 1))
        groups = random.random((_SCANNED, width)), near.clip(0, 1)
        heights = [score.values(self._place(group)) for group in groups]
        starts = np.concatenate(
            [
                group[excluded.ranking(self._place(group), height)[:count]]
                for group, height, count in zip(groups, heights, (_CLIMBS - 2, 2), strict=True)
            ]
        )
        top = max(height.max() for height in heights)
        unit = top - np.median(heights[0]) or 1.0

        # All the climbs are one problem, so that each of its steps takes one prediction.
        def loss(flat: Array) -> tuple[float, Array]:
            values, slopes = self._with_slopes(score, flat.reshape(-1, width))
            return ((top - values) / unit).sum(), -slopes.ravel() / unit

        result = optimize.minimize(
            loss,
            starts.ravel(),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(0, 1),
            options={"maxfun": 40, "ftol": 1e-10, "gtol": 1e-7},
        )
        ways = np.multiply.outer(_SHARES_OF_THE_WAY, result.x.reshape(-1, width) - starts)
        ends = self._place((starts + ways).reshape(-1, width))
        return excluded.best(ends, score.values(ends))

    def _with_slopes(self, score: Score, shares: Array) -> tuple[Array, Array]:
        """The slopes are by the shares of the sides, by central differences if need be."""
        if score.with_gradients is not None:
            values, gradients = score.with_gradients(self._place(shares))
            return values, gradients * self.sides
        width = len(self.sides)
        steps = _DIFFERENCE * np.concatenate([np.zeros((1, width)), np.eye(width), -np.eye(width)])
        trials = (shares[:, None] + steps).clip(0, 1)
        values = score.values(self._place(trials.reshape(-1, width))).reshape(len(shares), -1)
        here, up, down = np.split(values, [1, 1 + width], axis=1)
        spans = (trials[:, 1 : 1 + width] - trials[:, 1 + width :]).sum(axis=1)
        return here[:, 0], (up - down) / spans

    def _place(self, shares: Array) -> Array:
        points: Array = (self.low + shares * self.sides).clip(self.low, self.high)
        return points


class Candidates:
    resolution = 0.0

    def __init__(self, candidates: Data, random: np.random.Generator) -> None:
        self.points = finite_points(candidates, "candidates").copy()
        sides = sparse_rows.column_ranges(self.points)
        self.sides = np.where(sides > 0, sides, 1.0)
        self._order, self._spread = random.permutation(self.points.shape[0]), 0

    def require_inside(self, points: Array) -> None:
        """Values at other points inform the model too."""

    def spread(self) -> Array:
        self._spread += 1
        number = self._order[(self._spread - 1) % len(self._order)]
        return sparse_rows.dense_row(self.points, number)

    def best(
        self, score: Score, leaders: Array, excluded: Exclusions, random: np.random.Generator
    ) -> Array:
        return excluded.best(self.points, score.values(self.points))
