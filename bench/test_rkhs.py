"""Leading eigenvalues beside LAPACK's, and the optimiser on Branin's function."""

import time
from functools import partial

import numpy as np
import pytest
from scipy import linalg
from sklearn.metrics.pairwise import rbf_kernel

import datasets
import mercer
from comparison import Comparison
from datasets import Array
from harness import Work

KERNEL, COUNT = mercer.kernels.RBF(2), 100


def leading_values(ours: bool) -> Work:
    X = datasets.regression("kin40k").X[:5000]

    def by_lapack() -> Array:
        subset = len(X) - COUNT, len(X) - 1
        K = rbf_kernel(X, gamma=1 / 8)
        values: Array = linalg.eigh(K.T, subset_by_index=subset, overwrite_a=True)[0]
        return values[::-1] / len(X)

    def by_mercer() -> Array:
        return mercer.rkhs.spectrum(KERNEL, X, n_components=COUNT).eigenvalues

    return Work(by_mercer if ours else by_lapack, np.log)  # so the difference is relative


def test_spectrum(compare: Comparison) -> None:
    sides = (partial(leading_values, ours) for ours in (True, False))
    compare("100 eigenpairs, 5,000 rows", *sides, against="SciPy's `eigh`", floor=5, tolerance=1e-6)


def large_spectrum() -> Work:
    X = datasets.regression("flights_airline").X[:100_000]

    def residual(spectrum: mercer.rkhs.Spectrum) -> float:
        """On a sample of the rows, with scikit-learn's kernel."""
        phi = spectrum.eigenfunctions(X)
        image = rbf_kernel(X[::200], X, gamma=1 / 8) @ phi / len(X) / spectrum.eigenvalues
        return float(np.sqrt(np.mean((image - phi[::200]) ** 2, axis=0)).max())

    return Work(lambda: mercer.rkhs.spectrum(KERNEL, X, n_components=COUNT), residual)


def test_large_spectrum(compare: Comparison) -> None:
    outcome = compare.measure(large_spectrum)
    compare.note(
        f"100 eigenpairs, 100,000 flights: {outcome.seconds:.0f} s and {outcome.megabytes:.0f} MB; "
        f"the worst relative residual is {outcome.answer:.0e}."
    )
    assert outcome.megabytes < 2000
    assert outcome.answer < 1e-6


def bowls_that_fail() -> Work:
    def fragile(x: Array) -> float:
        return np.nan if x[0] > 0.75 else float(((x - [0.6, 0.3]) ** 2).sum())

    def run(seed: int) -> float:
        return mercer.bandit.minimize(
            fragile, [(0, 1)] * 2, 30, on_failure="avoid", random_state=seed
        ).fun

    return Work(lambda: [run(seed) for seed in range(10)], np.array)


def test_failures(compare: Comparison) -> None:
    bests = compare.measure(bowls_that_fail).answer
    compare.note(
        "A bowl that fails on a quarter of its box, 30 calls: "
        f"median best {np.median(bests):.0e}, worst {bests.max():.0e}."
    )
    assert np.median(bests) < 1e-5


def branin(x: Array) -> float:
    valley = x[1] - 5.1 * (x[0] / (2 * np.pi)) ** 2 + 5 * x[0] / np.pi - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10)


def ten_runs(acquisition: str) -> Work:
    def run(seed: int) -> tuple[float, float]:
        start, box = time.perf_counter(), [(-5, 10), (0, 15)]
        result = mercer.bandit.minimize(branin, box, 40, acquisition=acquisition, random_state=seed)
        return result.fun - 5 / (4 * np.pi), time.perf_counter() - start

    return Work(lambda: [run(seed) for seed in range(10)], np.transpose)


@pytest.mark.parametrize("acquisition", ["ucb", "thompson", "ei"])
def test_branin(acquisition: str, compare: Comparison) -> None:
    regrets, seconds = compare.measure(partial(ten_runs, acquisition)).answer
    compare.note(
        f"Branin by {acquisition}: median regret {np.median(regrets):.0e}, worst "
        f"{regrets.max():.0e}; the slowest run took {seconds.max():.1f} s."
    )
    if acquisition == "ucb":  # the default
        assert np.median(regrets) < 1e-3
        assert seconds.max() < 3
    assert regrets.max() < 0.02
