import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mercer import KernelRidge, Nystrom, RandomFeatures
from mercer.kernels import RBF, FourierSeries, Series


def test_the_fourier_norm_weighs_each_coefficient_by_its_penalty():
    penalties = np.array([0.5, 3, 20])
    x = np.arange(5)[:, None] / 5
    y = 2 + 4 * np.cos(2 * np.pi * x) - 6 * np.sin(4 * np.pi * x)
    model = KernelRidge(0, kernel=FourierSeries(penalties)).fit(x, y.ravel())
    assert_allclose(model.rkhs_norm_**2, penalties @ [2**2, 2 * 2**2, 2 * 3**2])
    assert_allclose(model.predict(x + 1e6), y.ravel(), atol=1e-8)


def test_a_series_sees_only_its_columns(rng):
    X = rng.normal(size=(9, 3))
    kernel = Series([4, 0], lambda chosen: chosen.tolist(), columns=[2, 0])
    assert_allclose(kernel(X), 4 * np.outer(X[:, 2], X[:, 2]))


def test_the_basis_is_called_on_the_calling_thread_alone(rng):
    threads = set()

    def basis(X):
        threads.add(threading.get_ident())
        return np.cos(X)

    X, kernel = rng.normal(size=(3000, 2)), Series([1, 2], basis) + RBF()
    kernel(X), kernel.diag(X), kernel.matvec(X, X, X)
    Nystrom(kernel, n_components=300, centers="rpcholesky").fit_transform(X)
    RandomFeatures(kernel).fit_transform(X)
    for approximation in (None, "nystrom", "random_features"):
        for solver in ("cg", "cholesky"):
            model = KernelRidge(kernel=kernel, approximation=approximation, solver=solver)
            model.set_params(n_components=200).fit(X, X).predict(X)
    assert threads == {threading.get_ident()}


def broken(X):
    raise KeyError("mine")


X = np.ones((4, 2))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: FourierSeries([1, 0]), ValueError, "penalties must be positive"),
        (lambda: FourierSeries([]), ValueError, "penalties"),
        (lambda: FourierSeries([1, 2])(X), ValueError, "FourierSeries kernel takes one feature"),
        (lambda: Series([1, -1], np.cos), ValueError, "eigenvalues"),
        (lambda: Series([0, 0], np.cos), ValueError, "eigenvalues"),
        (lambda: Series([1], "cos"), TypeError, "basis"),
        (lambda: Series([1, 1, 1], np.cos)(X), ValueError, r"basis.* shape \(4, 3\)"),
        (lambda: Series([1, 1], lambda X: X * np.nan)(X), ValueError, "basis.* NaN"),
        (lambda: Series([1, 1], lambda X: None)(X), TypeError, "basis.*None"),
        (lambda: Series([1, 1], lambda X: X + 1j)(X), ValueError, "basis.*Complex"),
        (lambda: KernelRidge(kernel=Series([1], broken)).fit(X, X), KeyError, "mine"),
    ],
)
def test_bad_input_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
