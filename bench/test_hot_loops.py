"""How near each micro-kernel comes to the processor's peak, or to the speed of its memory."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import mercer
from comparison import Comparison
from datasets import Array
from harness import Work

KERNEL, SIDE = mercer.kernels.RBF(2), 10_000


def points(rows: int, columns: int = 8) -> Array:
    return np.random.default_rng(0).normal(size=(rows, columns))


def product(columns: int, targets: int) -> Work:
    X = points(SIDE, columns) / np.sqrt(columns)
    return Work(partial(KERNEL.matvec, X, X, points(SIDE, targets)), len)


# A pair costs 3 flops for each column, 16 for the exponential, and 2 for each target.
PRODUCTS = {
    "The kernel tile, multiplying with 8 columns": (8, 1),
    "The kernel tile, multiplying with 48 columns": (48, 1),
    "The packed product, with 480 targets": (8, 480),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_arithmetic(name: str, compare: Comparison, peak_flops: float) -> None:
    columns, targets = PRODUCTS[name]
    outcome = compare.measure(partial(product, columns, targets), rounds=3)
    rate = SIDE**2 * (3 * columns + 16 + 2 * targets) / outcome.seconds
    compare.note(
        f"{name}: {rate / 1e9:.0f} GFLOP/s, or {rate / peak_flops:.0%} of the multiply-add peak "
        f"of {peak_flops / 1e9:.0f}."
    )
    assert rate > 0.25 * peak_flops


def fill() -> Work:
    def run() -> Array:
        out = np.empty((SIDE, SIDE))
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda half: half.fill(1.0), np.split(out, 2)))
        return out

    return Work(run, len)


def gram() -> Work:
    return Work(partial(KERNEL, points(SIDE)), len)


def waves() -> Work:
    X = points(SIDE * SIDE // 2000)
    return Work(partial(mercer.RandomFeatures(KERNEL, n_components=2000).fit(X).transform, X), len)


STORES = {"The kernel tile, storing": gram, "The Fourier features' tile, storing": waves}


@pytest.mark.parametrize("name", STORES)
def test_memory(name: str, compare: Comparison) -> None:
    ours, plain = (8e-9 * SIDE**2 / o.seconds for o in compare.in_turn(STORES[name], fill, {}))
    compare.note(
        f"{name}: {ours:.1f} GB/s, or {ours / plain:.0%} of the {plain:.1f} at which two threads "
        "fill a new array with a constant."
    )
    assert ours > 0.25 * plain
