"""Which points are not worth asking for: repeats, those near failures, and those under way."""

from typing import NamedTuple

import numpy as np

from mercer._gaussian_process import GaussianProcess
from mercer._inputs import sparse_rows
from mercer._inputs.arrays import Array
from mercer.kernels import Matern

# A point is passed over if the pending values will leave less than this share of its std.
_LEAST_STD_LEFT = 0.5
# Once the std is down to the noise, only this share of the sides keeps a batch's points apart.
_LEAST_GAP = 1e-3
# A point counts as failing unless the nearest success is within this share of the nearest failure's
# distance. At 1 the search would bisect the edge of the failures, and fail every other time.
_MARGIN = 0.7


class Exclusions(NamedTuple):
    sides: Array
    tolerance: Array  # Points this near to each other, in every feature, are the same.
    known: Array  # These are not asked for again while any other point is left.
    successes: Array
    failures: Array
    pending: Array
    # These are the models without and with the pending points. It is None if there are none.
    models: tuple[GaussianProcess, GaussianProcess] | None = None

    def is_known(self, point: Array) -> bool:
        return bool((np.abs(self.known - point) <= self.tolerance).all(axis=1).any())

    def demerits(self, points: Array) -> Array:
        """It is 0 for a promising point, and higher for one that is likely to be wasted."""
        demerits = np.zeros(points.shape[0], int)
        if len(self.failures) and len(self.successes):
            to_success, to_failure = (
                self._distances(points, x) for x in (self.successes, self.failures)
            )
            demerits += 2 * (to_success > _MARGIN * to_failure)
        if self.models is not None:
            before, after = (model.predict(points, return_std=True)[1] for model in self.models)
            crowded = self._distances(points, self.pending) < _LEAST_GAP
            demerits += crowded | (after < _LEAST_STD_LEFT * before)
        return demerits

    def ranking(self, points: Array, scores: Array) -> Array:
        return np.lexsort((-scores, self.demerits(points)))

    def best(self, points: Array, scores: Array) -> Array:
        order = self.ranking(points, scores)
        rows = (sparse_rows.dense_row(points, i) for i in order)
        unknown = (row for row in rows if not self.is_known(row))
        return next(unknown, sparse_rows.dense_row(points, order[0]))

    def _distances(self, points: Array, others: Array) -> Array:
        """To the nearest of the others. A kernel gives them for sparse points too."""
        kernel = Matern(self.sides * np.sqrt(len(self.sides)), nu=0.5)
        closeness = kernel(points, others).max(axis=1)
        distances: Array = -np.log(np.maximum(closeness, 1e-300))
        return distances
