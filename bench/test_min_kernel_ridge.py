"""A whole fit of unsorted points, beside only sorting them."""

import numpy as np

import mercer
from comparison import Comparison
from datasets import Array
from harness import Work


def samples() -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    x = rng.random(10_000_000)
    return x, np.sin(6 * x) + 0.1 * rng.normal(size=len(x))


def ours() -> Work:
    x, y = samples()
    return Work(
        lambda: mercer.min_kernel_ridge(x, y),
        lambda fit: np.abs(fit[1](x[::100]) + 0.25 * fit[0][::100] - y[::100]).max(),
    )


def argsort() -> Work:
    x, _ = samples()
    return Work(lambda: np.argsort(x), len)


def test_ten_million_points(compare: Comparison) -> None:
    job = "`min_kernel_ridge`, 10 million"
    fit, _ = compare(
        job, ours, argsort, against="`np.argsort`", floor=1 / 3, goal=1 / 1.5, tolerance=None
    )
    compare.accuracy(f"residual {fit.answer:.0e}")
    assert fit.answer < 1e-10
