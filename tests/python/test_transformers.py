"""What Nystrom, RandomFeatures and PolynomialMap have in common."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

from examples import SERIES, name, points
from mercer import Nystrom, PolynomialMap, RandomFeatures
from mercer.kernels import RBF, ArcCosine, Matern, Periodic

MAPS = [
    Nystrom(n_components=30, random_state=0),
    Nystrom(RBF(30) + SERIES, n_components=60, centers="rpcholesky", random_state=0),
    Nystrom("cosine", n_components=9, random_state=0),
    RandomFeatures(n_components=31, random_state=0),
    RandomFeatures(Matern() * ArcCosine() + SERIES, n_components=50, random_state=0),
    PolynomialMap(3),
]
every_map = pytest.mark.parametrize("model", MAPS, ids=name)


@pytest.mark.parametrize("model", [Nystrom(), RandomFeatures(), PolynomialMap()], ids=name)
@pytest.mark.filterwarnings("ignore:Can't check dok sparse", "ignore:X (has|does not have valid) f")
def test_check_estimator(model):
    results = estimator_checks.check_estimator(model, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40
    for check in (
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform_pandas,
    ):
        check(type(model).__name__, model)


@every_map
def test_copies_give_the_same_features(model, rng):
    X, Z = points(rng, 70), points(rng, 9)
    model = clone(model).fit(X)
    expected, X[:] = model.transform(Z), 0
    assert_array_equal(model.transform(Z), expected)
    assert_array_equal(copy.deepcopy(model).transform(Z), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(Z), expected)


@every_map
def test_layouts_and_float32(model, rng, tmp_path):
    X = points(rng, 70, np.float32)
    expected = clone(model).fit_transform(X.astype(float))
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for held in (X, np.asfortranarray(X), np.flip(np.flip(X).copy()), mapped, pd.DataFrame(X)):
        assert_array_equal(clone(model).fit_transform(held), np.float32(expected), strict=True)


@pytest.mark.parametrize("model", [MAPS[0], MAPS[3], MAPS[5]], ids=name)
def test_a_row_depends_on_neither_its_batch_nor_the_threads(model, rng):
    X = points(rng, 60_001)
    model = clone(model).fit(X)
    F = model.transform(X)
    assert_array_equal(model.set_params(n_jobs=1).transform(X), F)
    for row in (0, 7, 60_000):
        assert_array_equal(model.transform(X[[row]]), F[[row]])


@pytest.mark.parametrize("model", [MAPS[0], MAPS[3], MAPS[5]], ids=name)
def test_a_far_point_in_the_batch_changes_nothing(model, rng):
    model = clone(model).fit(rng.normal(size=(40, 1)))
    assert_array_equal(model.transform([[0.5], [1e8]])[:1], model.transform([[0.5]]))


@pytest.mark.parametrize("kind", [Nystrom, RandomFeatures])
def test_periodic_is_per_feature(kind):
    model = kind(Periodic(period=1), n_components=20, random_state=0)
    F = model.fit_transform([[0, 0], [1, 0], [0, 1]])
    assert_allclose(F @ F.T, np.ones((3, 3)), rtol=1e-12)


@pytest.mark.parametrize(("scale", "neighbour"), [(1, 0.60653), (0.7, 0.36045)])
def test_far_from_the_origin_nothing_cancels(scale, neighbour):
    X = np.float32([[10000], [10001], [-10000], [-10001]])
    F = Nystrom(RBF(scale), n_components=4, random_state=0).fit_transform(X)
    assert_allclose(F @ F.T, np.kron(np.eye(2), [[1, neighbour], [neighbour, 1]]), atol=5e-6)
    drawn = RandomFeatures(RBF(scale), n_components=100, random_state=0).fit(X)
    far, near = drawn.transform(X), drawn.transform([[0], [1]])
    assert_allclose([far[0] @ far[1], far[2] @ far[3]], near[0] @ near[1], atol=5e-6)


@pytest.mark.parametrize("kind", [Nystrom, RandomFeatures])
def test_the_default_length_scale_is_a_median_distance(kind, rng):
    X, model = points(rng, 202), kind(n_components=20, random_state=0)
    expected = model.fit_transform(X)
    assert model.kernel_.length_scale == pytest.approx(np.median(pdist(X)))
    assert_allclose(model.fit_transform(10 * X), expected, atol=1e-9)
    assert model.fit(np.ones((5, 2))).kernel_ == RBF(1.0)


@pytest.mark.parametrize("kind", [Nystrom, RandomFeatures])
@pytest.mark.parametrize(
    ("parameters", "error", "words"),
    [
        ({"n_components": 0}, ValueError, "n_components must be at least 1"),
        ({"n_components": 2.5}, ValueError, "n_components"),
        ({"n_components": "9"}, TypeError, "n_components"),
        ({"random_state": -1}, ValueError, "random_state"),
        ({"random_state": "seed"}, TypeError, "random_state"),
        ({"kernel": RBF(), "gamma": 1}, ValueError, "gamma"),
    ],
)
def test_a_bad_parameter_is_named_and_the_earlier_fit_survives(kind, parameters, error, words, rng):
    X = points(rng, 9)
    model = kind()
    with pytest.raises(NotFittedError):
        model.transform(X)
    expected = model.fit_transform(X)
    with pytest.raises(error, match=words):
        model.set_params(**parameters).fit(X[:, :2])
    assert_array_equal(model.transform(X), expected)


@every_map
def test_a_result_over_the_budget_is_refused(model, rng):
    model = clone(model).fit(points(rng, 70)).set_params(max_memory=1e5)
    with pytest.raises(MemoryError, match="The result needs"):
        model.transform(points(rng, 10_000))
