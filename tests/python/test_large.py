import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oracles
from mercer import KernelRidge, Nystrom, RandomFeatures
from mercer.kernels import RBF, Matern

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kernel", [RBF(2), Matern(2) * RBF(3)], ids=repr)
def test_offsets_past_32_bits(kernel, rng):
    X = rng.normal(size=(46_341, 3)).astype(np.float32)
    K = kernel(X)
    expected = oracles.gram(kernel, X[-1:], X)[0]
    assert_allclose(K[-1], expected, atol=1e-6)
    assert_allclose(K[:, -1], expected, atol=1e-6)


@pytest.mark.parametrize("n", [16_000, 33_000])
def test_a_large_factorisation(n, rng):
    X, y = rng.normal(size=(n, 8)), rng.normal(size=n)
    model = KernelRidge(0.01, kernel=RBF(2), solver="cholesky", n_jobs=2).fit(X, y)
    rows = np.arange(n - 1, 0, -211)
    fitted = oracles.gram(RBF(2), X[rows], X) @ model.dual_coef_
    assert_allclose(fitted + 0.01 * model.dual_coef_[rows], y[rows], atol=1e-9)
    assert model.summary_.residual < 1e-10


def test_an_exact_fit_whose_matrix_would_take_80_gigabytes(rng):
    X, y = rng.normal(size=(100_000, 4)), rng.normal(size=100_000)
    model = KernelRidge(kernel=RBF(2), max_memory=1e9).fit(X, y)
    rows = np.arange(len(X) - 1, 0, -2111)
    fitted = oracles.gram(RBF(2), X[rows], X) @ model.dual_coef_
    assert_allclose(fitted + model.dual_coef_[rows], y[rows], atol=1e-6)
    assert model.summary_.solver == "cg"


@pytest.mark.parametrize("kind", [Nystrom, RandomFeatures])
def test_features_past_32_bits(kind, rng):
    X = rng.normal(size=(8_400_000, 2)).astype(np.float32)
    model = kind(Matern(), n_components=256).fit(X)
    assert_array_equal(model.transform(X)[-3:], model.transform(X[-3:]))
