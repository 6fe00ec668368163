import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special

import oracles
from mercer.kernels import RBF, Constant, Laplacian, Linear, Matern, Periodic, RationalQuadratic

KERNELS = [
    RBF(0.7),
    *[Matern(0.7, nu) for nu in (0.5, 1.5, 2.5)],
    Laplacian(0.7),
    *[RationalQuadratic(0.7, shape) for shape in (1.5, 4, 1e4)],
    3 * RBF(0.7) + Matern(2.0),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_its_cosine_transform_is_the_kernel(kernel):
    def density(w):
        return kernel.spectral_density([[w]])[0]

    for r in (0.4, 1.3):
        half = integrate.quad(density, 0, np.inf, weight="cos", wvar=r)[0]
        assert_allclose(2 * half, oracles.gram(kernel, [[r]], [[0]]).item(), atol=1e-7)


@pytest.mark.parametrize("kind", [RBF, Matern, Laplacian, lambda s: RationalQuadratic(s, 3)])
def test_integrating_a_feature_out_leaves_the_density_of_the_other(kind):
    def joint(w):
        return kind([0.7, 2.0]).spectral_density([[0.9, w]])[0]

    marginal = integrate.quad(joint, -np.inf, np.inf)[0]
    assert_allclose(marginal, kind(0.7).spectral_density([[0.9]]), rtol=1e-7)


def test_the_exponential_kernel_and_its_eigenvalues_on_a_circle():
    w = np.array([0, 3, 2 * np.pi * 40])
    density = Matern(0.1, nu=0.5).spectral_density(w[:, None])
    assert_allclose(density, 0.1 / np.pi / (1 + (0.1 * w) ** 2), rtol=1e-14)
    assert 2 * np.pi * density[-1] == pytest.approx(3.16e-4, abs=5e-7)


@pytest.mark.parametrize("shape", [0.05, 0.5, 1, 7.5])
def test_the_rational_quadratic_is_a_bessel_function(shape):
    w = np.logspace(-8, 1.5, 30)
    z, order = np.sqrt(2 * shape) * w, shape - 0.5
    factor = 2 * np.sqrt(shape / (2 * np.pi)) / special.gamma(shape)
    expected = factor * (z / 2) ** order * special.kv(order, z)
    assert_allclose(RationalQuadratic(1, shape).spectral_density(w[:, None]), expected, rtol=1e-11)


def test_a_product_on_different_columns_multiplies(rng):
    W = rng.normal(size=(5, 2))
    product = (RBF(2, columns=[1]) * RBF(3, columns=[0])).spectral_density(W)
    assert_allclose(product, RBF([3, 2]).spectral_density(W))


@pytest.mark.parametrize(
    ("kernel", "W", "words"),
    [
        (Linear(), [[1]], "Linear kernel has no spectral density"),
        (Periodic(), [[1]], "Periodic .* lines"),
        (Constant(), [[1]], "point mass"),
        (RBF() + 1, [[1]], "point mass"),
        (RBF() * Matern(), [[1]], "different columns"),
        (RBF(), [1, 2], "reshape"),
        (RBF(), [[np.nan]], "W contains NaN"),
    ],
)
def test_refusals_name_their_cause(kernel, W, words):
    with pytest.raises(ValueError, match=words):
        kernel.spectral_density(W)
