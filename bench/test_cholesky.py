"""The factorisation alone, beside LAPACK's."""

import ctypes
from functools import partial

import numpy as np
import pytest
from scipy.linalg.lapack import dpotrf

import datasets
from comparison import Comparison
from datasets import Array
from harness import Work
from mercer import _core, kernels

ROWS = 10_000


def system() -> Array:
    matrix = kernels.RBF(2)(datasets.regression("kin40k").X[:ROWS])
    matrix.flat[:: ROWS + 1] += 0.01
    return matrix


def ours(probes: str) -> Work:
    library, matrix = ctypes.CDLL(probes), system()
    library.log_determinant.restype = ctypes.c_double
    load = partial(library.load_matrix, ctypes.c_void_p(matrix.ctypes.data), ctypes.c_ssize_t(ROWS))
    return Work(library.factor, lambda _: library.log_determinant(), lambda: (matrix, load()))


def lapack() -> Work:
    matrix = system()
    scratch = np.empty_like(matrix, order="F")
    return Work(
        lambda: dpotrf(scratch, lower=True, clean=False, overwrite_a=True)[0],
        lambda factor: 2 * np.log(np.diag(factor)).sum(),
        lambda: np.copyto(scratch, matrix.T),
    )


def test_factorisation(compare: Comparison, probes: str, peak_flops: float) -> None:
    job = "factorisation, 10,000"
    work = partial(ours, probes), lapack
    sides = compare(job, *work, against="`dpotrf`", floor=1, goal=1.25, tolerance=1e-7)
    own, peers = (ROWS**3 / 3 / side.seconds / peak_flops for side in sides)
    compare.note(f"The factorisation runs at {own:.0%} of the peak, and LAPACK's at {peers:.0%}.")


@pytest.mark.skipif("avx2" not in _core.config()["supported_isas"], reason="needs AVX2")
def test_avx2_beside_haswell_kernels(compare: Comparison, probes: str) -> None:
    job = "factorisation, both held to AVX2"
    environment = {"MERCER_ISA": "avx2", "OPENBLAS_CORETYPE": "Haswell"}
    work = partial(ours, probes), lapack
    compare(job, *work, against="`dpotrf`", tolerance=1e-7, environment=environment)
