"""A kernel, points and centres in the form that the core takes.

The core has no formula for some of scikit-learn's kernels, and reads no sparse rows. An exact fit
then gets the whole matrix. Nystrom works on row numbers, and calls back for each block of values.
Given centres count down from -1.
"""

from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from mercer import _core, _pairwise
from mercer._arrays import Array, to_dense
from mercer.kernels import Kernel

# What a model is a sum of. None means that the rows hold the kernel's values.
Basis: TypeAlias = _core.Kernel | _core.FeatureMap | None


class Operands(NamedTuple):
    kernel: _core.Kernel
    points: Array
    centers: Array | None


def for_fit(
    kernel: Kernel | _pairwise.Pairwise,
    points: Any,
    centers: Any,
    approximation: _core.Approximation,
    resources: _core.Resources,
) -> tuple[_core.Kernel | None, Array, Array | None]:
    """As `for_core`, or no kernel and its whole matrix where an exact fit needs that."""
    if approximation == _core.Approximation.random_features:
        _pairwise.with_random_features(kernel)
    if isinstance(kernel, Kernel) or approximation == _core.Approximation.nystrom:
        require_gram_matrix(kernel, points)
        return for_core(kernel, points, centers, resources)
    return None, _pairwise.training_matrix(kernel, points, 0, resources), None


def basis_of(
    kernel: _core.Kernel | None, centers: Array | None, resources: _core.Resources
) -> Basis:
    if kernel is None or centers is None:
        return kernel
    return _core.nystrom_at(kernel, centers, resources)


def for_core(
    kernel: Kernel | _pairwise.Pairwise, points: Any, centers: Any, resources: _core.Resources
) -> Operands:
    """`centers` may be None. With a precomputed kernel, they are numbers of its columns."""
    if isinstance(kernel, Kernel):
        dense = None if centers is None else to_dense(centers, "centers", resources)
        return Operands(kernel._build(), to_dense(points, "X", resources), dense)
    assert_all_finite(points, input_name="X")
    numbers = np.arange(points.shape[0], dtype=np.float64)[:, None]
    if _pairwise.is_precomputed(kernel):
        columns = None if centers is None else centers.astype(np.float64)[:, None]
        entries = _core.block_kernel(partial(_look_up, points), points.dtype == np.float32)
        return Operands(entries, numbers, columns)

    def values(x: Array, z: Array) -> Array:
        blocks = (_pairwise.as_finite_float64(_rows_at(n, points, centers)) for n in (x, z))
        return _pairwise.evaluate(kernel, *blocks)

    negative = None if centers is None else -1.0 - np.arange(centers.shape[0])[:, None]
    return Operands(_core.block_kernel(values, False), numbers, negative)


def _rows_at(numbers: Array, points: Any, centers: Any) -> Any:
    """A copy of the rows that these numbers stand for: all of them points, or all centres."""
    rows = numbers.ravel().astype(np.intp)
    return points[rows] if rows[0] >= 0 else centers[-1 - rows]


def kept_centers(
    model: _core.Model, kernel: Kernel | _pairwise.Pairwise, points: Any, given: Any
) -> Any:
    """A Nystrom model's centres: points or, with a precomputed kernel, row numbers."""
    if isinstance(kernel, Kernel):
        return model.centers()
    if _pairwise.is_precomputed(kernel):
        return model.centers().ravel().astype(np.intp)
    return _rows_at(model.centers(), points, given)


def require_gram_matrix(kernel: Kernel | _pairwise.Pairwise, matrix: Any) -> None:
    """Nystrom reads a small part of a precomputed matrix, so a sample is checked for symmetry."""
    if _pairwise.is_precomputed(kernel):
        assert_all_finite(matrix, input_name="X")
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(
                f"a precomputed kernel matrix must be square, but its shape is {matrix.shape}"
            )
        sample = np.arange(0, matrix.shape[0], matrix.shape[0] // 256 + 1)
        block = _look_up(matrix, sample, sample)
        if np.abs(block - block.T).max() > 1e-4 * np.abs(block).max():
            raise ValueError("a precomputed kernel matrix must be symmetric")


def _look_up(matrix: Any, x: Array, z: Array) -> Array:
    values = matrix[np.ix_(x.ravel().astype(np.intp), z.ravel().astype(np.intp))]
    block: Array = values.toarray() if sparse.issparse(values) else values
    return block
