"""A Transformed kernel is its inner kernel on the mapped points."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import mercer
from examples import EVERY_KERNEL, SERIES, documents, name, points, problem
from mercer import GaussianProcess, KernelRidge, KernelRidgeCV, RandomFeatures
from mercer.kernels import RBF, ArcCosine, Laplacian, Linear, Matern, Min, Periodic, Transformed
from oracles import gram
from test_model_files import FIXED, NYSTROM, RANDOM, answers, assert_served

SQUARE = np.array([[1.0, -0.5, 0.2], [0.3, 0.8, -1.0], [0.0, 0.0, 2.0]])
NESTED = (
    2
    * Transformed(
        Matern([1, 2]) * Transformed(Periodic(period=4), [[0.5]], columns=[1]) + ArcCosine(),
        SQUARE[:2],
    )
    + Transformed(Laplacian(3), [[1, -1]], columns=[2, 0]) * Linear()
)


@pytest.mark.simd
@pytest.mark.parametrize(
    "kernel", [*(Transformed(k, SQUARE) for k in EVERY_KERNEL), NESTED], ids=name
)
def test_values_match_the_definition(kernel, rng):
    X, Z = points(rng, 210), points(rng, 31)
    assert_allclose(kernel(X, Z), gram(kernel, X, Z), rtol=1e-10, atol=1e-10)
    assert_allclose(kernel.diag(Z), np.diag(kernel(Z)), rtol=1e-14)
    assert_array_equal(kernel(X[200:201], Z), kernel(X, Z)[200:201])


@pytest.mark.parametrize("outputs", [3, 80])
def test_sparse_and_single_points(outputs, rng):
    X = documents(rng, 40)
    kernel = Transformed(RBF(3), rng.normal(size=(outputs, X.shape[1])) / np.sqrt(outputs))
    expected = gram(kernel, X.toarray(), X.toarray())
    assert_allclose(kernel(X), expected, atol=1e-13)
    assert_allclose(kernel(X.toarray().astype(np.float32)), expected, atol=1e-5)


def test_single_precision_centres_the_mapped_points(rng):
    X, y, _ = problem(rng, 100)
    model = KernelRidge(0.1, kernel=Transformed(RBF(), SQUARE))
    expected = model.fit(X, y).predict(X)
    assert_allclose(
        model.set_params(precision="single").fit(X + 1e6, y).predict(X + 1e6), expected, atol=1e-3
    )


def test_random_features_estimate_it(rng):
    X = points(rng, 12) / 2
    features = RandomFeatures(NESTED, n_components=100_000, random_state=0).fit_transform(X)
    assert_allclose(features @ features.T, NESTED(X), atol=0.03 * NESTED(X).max())


@pytest.mark.simd
@pytest.mark.parametrize("options", [{}, NYSTROM], ids=name)
def test_the_likelihoods_gradient_matches_finite_differences(options, rng):
    X, y, weights = problem(rng, 110, weighted=True)
    process = GaussianProcess(NESTED, **FIXED, **options).fit(X, y, weights)
    names, values = map(np.array, zip(*NESTED.hyperparameters.items(), strict=True))
    signed = np.char.find(names, "matrix") >= 0

    def at(k, step):
        moved = values.copy()
        moved[k] = moved[k] + step if signed[k] else moved[k] * np.exp(step)
        return process.log_marginal_likelihood(NESTED.with_hyperparameters(moved))

    differences = [(at(k, 1e-7) - at(k, -1e-7)) / 2e-7 for k in range(len(values))]
    gradient = process.log_marginal_likelihood(eval_gradient=True)[1][:-1]
    assert signed.sum() == 9
    assert_allclose(gradient, differences, atol=1e-5 * np.abs(differences).max())


@pytest.mark.parametrize("units", [[1, 1, 1], [1e-3, 1, 1e4]])
def test_tuning_finds_an_oblique_direction_in_any_units(units, rng):
    X = rng.normal(size=(250, 3))
    direction = np.array([2.0, -2.0, 1.0])
    y = np.sin(X @ direction) + 0.05 * rng.normal(size=250)
    process = GaussianProcess(1.0 * Transformed(RBF(), np.eye(3))).fit(X[:150] * units, y[:150])
    assert np.std(process.predict(X[150:] * units) - np.sin(X[150:] @ direction)) < 0.12
    leading = np.linalg.svd(process.kernel_.k2.matrix * units)[2][0]
    assert abs(leading @ direction) / 3 > 0.999


@pytest.mark.parametrize(
    ("matrix", "unit"), [(np.eye(3), 100), (np.eye(3), 0.01), (np.zeros((3, 3)), 1)]
)
def test_the_matrix_follows_the_units_if_the_length_scale_cannot(matrix, unit, rng):
    X = rng.normal(size=(200, 3))
    truth = np.sin(X @ [1.5, -1.5, 0.7])
    process = GaussianProcess(1.0 * Transformed(RBF(bounds={"length_scale": "fixed"}), matrix))
    process.fit(unit * X[:140], truth[:140] + 0.05 * rng.normal(size=140))
    assert np.std(process.predict(unit * X[140:]) - truth[140:]) < 0.12


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_search_that_loses_a_column_in_small_units_warns(rng):
    X = rng.normal(size=(200, 3))
    with pytest.warns(UserWarning, match="hide the columns of X that have small units"):
        KernelRidgeCV(kernel=Transformed(Linear(), np.eye(3))).fit(
            X * [1e4, 1, 1e-3], X.sum(axis=1)
        )


@pytest.mark.parametrize("width", [10, 1100])
def test_sparse_and_dense_rows_meet_at_the_same_kinks(width, rng):
    X = rng.normal(size=(40, width)) * (rng.random((40, width)) < 0.5)
    kernel = Transformed(Matern(3, 0.5), rng.normal(size=(2, width)))
    model = KernelRidge(kernel=kernel).fit(sparse.csr_array(X), X[:, 0])
    assert_allclose(model.predict_gradient(X[:9]), model.predict_gradient(sparse.csr_array(X[:9])))


def test_bounds_hold_the_matrix(rng):
    X, y, _ = problem(rng, 80)
    fixed = GaussianProcess(1.0 * Transformed(RBF(), SQUARE, bounds={"matrix": "fixed"})).fit(X, y)
    assert_array_equal(fixed.kernel_.k2.matrix, SQUARE)
    plain = GaussianProcess(1.0 * RBF()).fit(X @ SQUARE.T, y)
    assert fixed.log_marginal_likelihood() == pytest.approx(
        plain.log_marginal_likelihood(), abs=1e-3
    )
    boxed = Transformed(RBF(), SQUARE / 4, bounds={"matrix": (-0.3, 0.6)})
    matrix = GaussianProcess(1.0 * boxed, n_restarts=1, random_state=0).fit(X, y).kernel_.k2.matrix
    assert -0.3 <= matrix.min() < matrix.max() <= 0.6


def test_a_search_scales_the_inner_length_scale(rng):
    X, y, _ = problem(rng, 80)
    ours = KernelRidgeCV(kernel=Transformed(RBF(), 1e3 * SQUARE)).fit(X, y)
    plain = KernelRidgeCV(kernel=RBF()).fit(X @ (1e3 * SQUARE).T, y)
    assert_allclose(ours.predict(X), plain.predict(X @ (1e3 * SQUARE).T), atol=1e-6)


@pytest.mark.parametrize("options", [{}, NYSTROM, RANDOM], ids=name)
def test_it_is_saved_and_served(options, rng, tmp_path):
    X, y, _ = problem(rng, 60)
    model = GaussianProcess(NESTED, **FIXED, **options).fit(X, y)
    mercer.save(model, tmp_path / "model")
    for copy in mercer.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.kernel_ == copy.kernel == NESTED
        assert_array_equal(copy.predict(X), model.predict(X))
    assert_served(tmp_path / "model", answers(model, X[:5]), X[:5])


def test_it_has_parameters_like_any_kernel():
    kernel = clone(Transformed(RBF(2), [[1, 0]])).set_params(kernel__length_scale=3)
    assert kernel.hyperparameters == {
        "kernel__length_scale": 3,
        "matrix[0, 0]": 1,
        "matrix[0, 1]": 0,
    }
    assert kernel.with_hyperparameters([1, -2, 3]) == Transformed(RBF(1), [[-2, 3]])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Transformed(RBF(), [1, 2]), "matrix must be 2-D"),
        (lambda: Transformed(RBF(), [[np.nan]]), "matrix contains NaN"),
        (lambda: Transformed("rbf", [[1]]), "kernel must be a kernel"),
        (lambda: Transformed(RBF(), [[1]], bounds={"matrix": (1, -1)}), "low <= high"),
        (
            lambda: Transformed(RBF(), [[1, 2]])(np.eye(3)),
            "matrix has 2 columns, but .* 3 features",
        ),
        (lambda: Transformed(RBF([1, 2]), SQUARE)(np.eye(3)), "length_scale has 2 values"),
        (lambda: Transformed(Min(), [[-1]])([[2.0]]), "once transformed, contains -2"),
        (lambda: Transformed(RBF(), [[1]]).spectral_density([[1]]), "no spectral density"),
        (
            lambda: GaussianProcess(Transformed(SERIES, SQUARE)).fit(np.eye(3), [1, 2, 4]),
            "optimize=False",
        ),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()
