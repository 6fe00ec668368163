"""predict_gradient against finite differences, for every kernel and on every route."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import mercer
from examples import EVERY_KERNEL, SERIES, documents, name, points, problem
from mercer import (
    GaussianProcess,
    KernelClassifier,
    KernelClassifierCV,
    KernelRegressor,
    KernelRidge,
    KernelRidgeCV,
)
from mercer.kernels import (
    RBF,
    ArcCosine,
    Custom,
    Laplacian,
    Linear,
    Matern,
    Min,
    Periodic,
    Polynomial,
    Transformed,
)
from oracles import central_differences, gram
from test_model_files import FIXED, NYSTROM, RANDOM, serve

MIX = [[1.0, -0.5, 0.2], [0.3, 0.8, -1.0]]
KERNELS = [
    *(k for k in EVERY_KERNEL if "basis" not in repr(k)),
    Matern(1.5, nu=1.2),
    Laplacian([1.0, 2.0, 3.0]),
    Transformed(RBF() * Periodic(period=3, columns=[1]), MIX)
    + Transformed(ArcCosine(), [[1, 2], [0, -1]], columns=[2, 0]),
]


def assert_near(gradient, differences):
    assert gradient.shape == differences.shape
    assert_allclose(gradient, differences, atol=2e-6 * (np.abs(differences).max() + 1e-3))


def check(model, Z):
    function = model.decision_function if is_classifier(model) else model.predict
    gradient = model.predict_gradient(Z)
    assert_near(gradient, central_differences(function, Z, 1e-6))
    return gradient


@pytest.mark.simd
@pytest.mark.parametrize("kernel", KERNELS, ids=name)
def test_every_kernel_follows_the_oracles_differences(kernel, rng):
    X, y, _ = problem(rng, 150, targets=2)
    Z = points(rng, 37)
    model = KernelRidge(0.5, kernel=kernel, solver="cholesky").fit(X, y)
    differences = central_differences(lambda at: gram(kernel, at, X) @ model.dual_coef_, Z, 1e-6)
    gradient = model.predict_gradient(Z)
    assert_near(gradient, differences)
    assert_array_equal(
        np.concatenate([model.predict_gradient(Z[i : i + 1]) for i in range(37)]), gradient
    )


ROUTES = [
    (KernelRidge(kernel="rbf", fit_intercept=True), None),
    (KernelRidge(kernel=RBF()), 11),
    (KernelRidge(kernel=RBF(), **NYSTROM), 2),
    (KernelRidge(kernel=RBF(), **RANDOM), None),
    (KernelRidge(kernel=RBF(), **RANDOM | {"n_components": 31}), 11),
    (
        KernelRidge(kernel=RBF() * ArcCosine() * Linear() + Polynomial(2) + ArcCosine(0), **RANDOM),
        2,
    ),
    (KernelRidge(kernel=Transformed(Laplacian(5), MIX), **RANDOM), None),
    (KernelRidge(kernel=Polynomial(3) + Linear(columns=[1]) + 2), 2),
    *[(KernelRidge(kernel=2 * Matern(0.7, nu, columns=[1])), 2) for nu in (0.5, 1.5, 2.5)],
    (KernelRidge(kernel=Min(columns=[2])), None),
    (KernelRidgeCV([0.1, 1], length_scales=[1]), None),
    (KernelRegressor(loss="epsilon_insensitive"), None),
    (KernelRegressor(loss="quantile", **NYSTROM), 2),
    *[(KernelClassifier(loss=loss), k) for loss in ("logistic", "hinge") for k in (2, 4)],
    (KernelClassifier(loss="hinge", **NYSTROM), 4),
    (KernelClassifier(loss="hinge", **RANDOM), 3),
    (KernelClassifier(loss="squared_hinge", kernel=Linear()), 3),
    (KernelClassifierCV([1], length_scales=[1]), 3),
]


@pytest.mark.parametrize(("model", "outputs"), ROUTES, ids=name)
def test_every_route_in_python_and_in_cpp(model, outputs, rng, tmp_path):
    X, y, weights = problem(rng, 120, None if is_classifier(model) else outputs, weighted=True)
    if is_classifier(model):
        y = y.argsort().argsort() * outputs // len(y)
    model, Z = clone(model).fit(X, y, weights), 1.5 * points(rng, 23)
    gradient = check(model, Z)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_gradient(Z), gradient)
    mercer.save(model, tmp_path / "model")
    assert_array_equal(serve(tmp_path / "model", "predict_gradient", Z), gradient.ravel())


@pytest.mark.parametrize(
    "process",
    [
        GaussianProcess(2 * Matern(nu=2.5) + Linear() * RBF(3), **FIXED),
        GaussianProcess(Transformed(RBF(), MIX), solver="cg", tol=1e-11, **FIXED),
        GaussianProcess(Polynomial(2), **FIXED),
        GaussianProcess(Matern(columns=[0]), **FIXED),
        GaussianProcess(Min(columns=[2]), **FIXED),
        GaussianProcess(RBF() + Linear(), **FIXED, **NYSTROM),
        GaussianProcess(RBF(), **FIXED, **RANDOM),
    ],
    ids=name,
)
def test_a_process_gives_its_variances_gradient(process, rng, tmp_path):
    X, y, weights = problem(rng, 100, weighted=True)
    model, Z = clone(process).set_params(normalize_y=True).fit(X, 3 * y, weights), points(rng, 21)
    of_mean, of_variance = model.predict_gradient(Z, return_variance=True)
    assert_array_equal(of_mean, check(model, Z))
    variance = lambda at: model.predict(at, return_std=True)[1] ** 2  # noqa: E731
    differences = central_differences(variance, Z, 1e-6 if process.solver == "auto" else 1e-4)
    assert_near(of_variance, differences)
    mercer.save(model, tmp_path / "model")
    assert_allclose(
        serve(tmp_path / "model", "variance_gradient", Z), of_variance.ravel(), atol=1e-12
    )


def test_each_target_of_a_process_has_its_own_units(rng):
    X, y, _ = problem(rng, 50, targets=2)
    model = GaussianProcess(RBF(), normalize_y=True, **FIXED).fit(X, y * [1, 100])
    Z = points(rng, 300)
    differences = central_differences(lambda at: model.predict(at, return_std=True)[1] ** 2, Z)
    assert_allclose(model.predict_gradient(Z, True)[1], differences, rtol=1e-4, atol=1e-5)


@pytest.mark.simd
@pytest.mark.parametrize(
    "kernel",
    [Matern(9, nu=0.5), RBF(np.linspace(8, 12, 70)) + Polynomial(2, 0.01)],
    ids=["shared", "each"],
)
def test_wide_points_far_from_the_origin(kernel, rng):
    X, Z = 100 + rng.normal(size=(320, 70)), 100 + rng.normal(size=(5, 70))
    model = KernelRidge(10, kernel=kernel, solver="cholesky", tol=1e-6).fit(X, X[:, 0] - 100)
    differences = central_differences(model.predict, Z, 1e-2)
    assert_allclose(model.predict_gradient(Z), differences, atol=1e-5 * np.abs(differences).max())


def test_more_points_than_one_block_holds(rng):
    X, y, _ = problem(rng, 4500)
    check(KernelRidge(1, kernel=RBF()).fit(X, y), points(rng, 70))


@pytest.mark.parametrize("options", [{}, NYSTROM, RANDOM], ids=name)
def test_sparse_rows_give_the_dense_gradient(options, rng):
    X, Z = documents(rng, 60), documents(rng, 7)
    model = KernelRidge(kernel=RBF(2), **options).fit(X, rng.normal(size=60))
    assert_allclose(model.predict_gradient(Z), check(model, Z.toarray()), atol=1e-14)


@pytest.mark.parametrize("solver", ["auto", "cholesky"])
@pytest.mark.parametrize("kernel", [Matern(nu=0.5), Laplacian(), Min()], ids=name)
def test_a_kink_has_the_mean_of_its_two_slopes(kernel, solver):
    X = np.arange(1.0, 9)[:, None]
    model = KernelRidge(0.1, kernel=kernel, solver=solver).fit(X, np.sin(X[:, 0]))
    assert_allclose(
        model.predict_gradient(X), central_differences(model.predict, X, 1e-7), atol=1e-6
    )


def test_it_takes_what_predict_takes(data):
    X, y, Z = data
    stream = KernelRidge(kernel=RBF(), **RANDOM).partial_fit(X, y)
    check(stream, Z)
    single = KernelRidge(kernel=RBF(), precision="single").fit(
        pd.DataFrame(X, columns=list("abc")), y
    )
    gradient = single.predict_gradient(pd.DataFrame(Z, columns=list("abc"), dtype=np.float32))
    assert gradient.dtype == np.float32
    assert_allclose(gradient, KernelRidge(kernel=RBF()).fit(X, y).predict_gradient(Z), atol=1e-3)
    with pytest.raises(ValueError, match="same order"):
        single.predict_gradient(pd.DataFrame(Z, columns=list("bac")))
    with pytest.raises(ValueError, match="NaN"):
        stream.predict_gradient(Z * np.nan)
    with pytest.raises(NotFittedError):
        GaussianProcess().predict_gradient(Z)


@pytest.mark.parametrize(
    "model",
    [
        KernelRidge(kernel=RBF() + SERIES),
        KernelRidge(kernel=SERIES, **RANDOM),
        KernelRidge(kernel=Custom(lambda a, b: a @ b.T)),
        KernelRidge(kernel="sigmoid"),
        KernelRidge(kernel="precomputed"),
    ],
    ids=name,
)
def test_a_kernel_without_a_derivative_is_refused(model):
    with pytest.raises(ValueError, match="no derivative by its input"):
        model.fit(np.eye(3), [1, 2, 3]).predict_gradient(np.eye(3))
