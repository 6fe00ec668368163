"""The factorisation alone, beside LAPACK's."""

import ctypes
from functools import partial

import numpy as np
import pytest
from scipy.linalg.lapack import dpotrf

import datasets
from conftest import Comparison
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
    sides = compare(job, partial(ours, probes), lapack, floor=1, goal=1.25, tolerance=1e-7)
    for name, side in zip(("mercer", "dpotrf"), sides, strict=True):
        rate = ROWS**3 / 3 / side.seconds
        compare.note(
            f"{name} factors at {rate / 1e9:.0f} GFLOP/s: {rate / peak_flops:.0%} of the peak of "
            f"{peak_flops / 1e9:.0f}."
        )


@pytest.mark.skipif("avx2" not in _core.config()["supported_isas"], reason="needs AVX2")
def test_avx2_beside_haswell_kernels(compare: Comparison, probes: str) -> None:
    job = "factorisation, both held to AVX2"
    environment = {"MERCER_ISA": "avx2", "OPENBLAS_CORETYPE": "Haswell"}
    compare(job, partial(ours, probes), lapack, tolerance=1e-7, environment=environment)
