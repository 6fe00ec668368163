"""The benchmarks' data: .npz files with X and y, in the folder that MERCER_DATA names."""

import gzip
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FASHION = Path("/usr/share/datasets/fashion-mnist")


class Split(NamedTuple):
    X: Array
    y: Array
    X_test: Array
    y_test: Array

    def rmse(self, predictions: Array) -> float:
        return float(np.sqrt(np.mean((predictions - self.y_test) ** 2)))


def _load(name: str) -> Any:
    return np.load(Path(os.environ["MERCER_DATA"]) / f"{name}.npz")


def raw_points(name: str) -> Array:
    return np.array(_load(name)["X"], dtype=np.float64)


def raw_targets(name: str) -> Array:
    return np.array(_load(name)["y"])


def regression(name: str, *, standardise: bool = True) -> Split:
    """Split by the file's test_mask or else one row in ten, standardised on the training rows."""
    return _split(name, _load(name)["y"].astype(np.float64), standardise, standardise)


def classification(name: str, *, standardise: bool = True) -> Split:
    """The same, with y as it is."""
    return _split(name, _load(name)["y"], standardise, False)


def fashion_mnist() -> Split:
    """From the files of Debian's package dataset-fashion-mnist, with pixels from 0 to 1."""

    def read(name: str, header: int) -> Array:
        return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, -1, header)

    def part(prefix: str) -> tuple[Array, Array]:
        images = read(f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 28 * 28) / 255
        return images, read(f"{prefix}-labels-idx1-ubyte.gz", 8)

    return Split(*part("train"), *part("t10k"))


def _split(name: str, y: Array, standardise_x: bool, standardise_y: bool) -> Split:
    X = raw_points(name)
    test = _load(name).get("test_mask", np.random.default_rng(0).random(len(X)) < 0.1)
    X, y = (
        (a - a[~test].mean(axis=0)) / a[~test].std(axis=0) if wanted else a
        for a, wanted in ((X, standardise_x), (y, standardise_y))
    )
    return Split(X[~test], y[~test], X[test], y[test])
