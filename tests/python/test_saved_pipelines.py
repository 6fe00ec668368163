"""A saved pipeline gives scikit-learn's bits from raw rows, in Python and in C++."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    PowerTransformer,
    RobustScaler,
    StandardScaler,
)

import mercer
from examples import documents, name, problem
from mercer import (
    GaussianProcess,
    KernelClassifier,
    KernelRidge,
    Nystrom,
    PolynomialMap,
    RandomFeatures,
)
from mercer.kernels import RBF
from oracles import central_differences
from test_model_files import FIXED, answers, assert_served, reloaded, serve

SCALERS = [
    StandardScaler(),
    MinMaxScaler(),
    MinMaxScaler((-1, 2), clip=True),
    MaxAbsScaler(),
    RobustScaler(),
    RobustScaler(with_centering=False, unit_variance=True),
    RobustScaler(with_scaling=False),
]
RIDGE = KernelRidge(0.1, kernel=RBF(2))


def raw_rows(rng, n, spread=1, gaps=False):
    X = [5, -40, 0] + spread * rng.normal(size=(n, 3)) * [1, 10, 0.1]
    X[(rng.random(X.shape) < 0.15) & [gaps, False, gaps]] = np.nan
    return X


def check(model, Z, path):
    """The loaded model can also be fitted again, so it has every parameter."""
    loaded = reloaded(model, path)
    assert repr(loaded) == repr(model)
    expected = answers(model, Z)
    for method, values in answers(loaded, Z).items():
        assert_array_equal(values, expected[method])
    assert_served(path, expected, Z)
    return loaded


def check_gradient(model, Z, path):
    differences = central_differences(model.predict, Z, 1e-6)
    assert_allclose(
        serve(path, "predict_gradient", Z),
        differences.ravel(),
        atol=1e-6 * np.abs(differences).max(),
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("scaler", SCALERS, ids=name)
def test_each_scaler_before_the_model_and_after_it(scaler, dtype, rng, tmp_path):
    version = tuple(map(int, sklearn.__version__.split(".")[:2]))
    if type(scaler) is StandardScaler and dtype is np.float32 and version < (1, 8):
        pytest.skip(
            "this scikit-learn rounds otherwise; test_model_files.py has an oracle in NumPy"
        )
    X, y = raw_rows(rng, 60), 100 * problem(rng, 60, targets=2)[1]
    inner = TransformedTargetRegressor(RIDGE, transformer=scaler)
    model = make_pipeline(clone(scaler), inner).fit(X, y)
    Z = raw_rows(rng, 25, spread=2)
    loaded = check(model, Z.astype(dtype), tmp_path / "model")
    check_gradient(model, Z, tmp_path / "model")
    assert_array_equal(loaded.fit(X, y).predict(Z), model.predict(Z))


@pytest.mark.filterwarnings("ignore:Skipping features", "ignore::FutureWarning")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "imputer",
    [
        SimpleImputer(),
        SimpleImputer(strategy="median", add_indicator=True),
        SimpleImputer(strategy="most_frequent", keep_empty_features=True),
        SimpleImputer(strategy="constant", fill_value=0.1, add_indicator=True),
        SimpleImputer(missing_values=-1, add_indicator=True),
    ],
    ids=name,
)
def test_an_imputer_with_an_empty_column(imputer, dtype, rng, tmp_path):
    X, Z = (np.c_[np.full(n, np.nan), raw_rows(rng, n, gaps=True)] for n in (60, 25))
    Z[::5, 2] = np.nan
    X, Z = (np.nan_to_num(each, nan=imputer.missing_values) for each in (X, Z))
    model = make_pipeline(clone(imputer), RobustScaler(), clone(RIDGE)).fit(X, rng.normal(size=60))
    check(model, Z.astype(dtype), tmp_path / "model")
    if np.isnan(imputer.missing_values):
        check_gradient(model, Z, tmp_path / "model")


@pytest.mark.parametrize(
    "steps",
    [
        [Nystrom(n_components=15, random_state=0)],
        [RandomFeatures(n_components=15, random_state=0), MaxAbsScaler()],
        [
            make_pipeline(PolynomialMap(2), "passthrough", MinMaxScaler()),
            Nystrom(n_components=9, random_state=0),
        ],
    ],
    ids=name,
)
def test_mercers_transformers_are_steps(steps, rng, tmp_path):
    X, y = raw_rows(rng, 60, gaps=True), problem(rng, 60, targets=2)[1]
    Z, path = raw_rows(rng, 25, gaps=True), tmp_path / "model"
    before = [StandardScaler(), SimpleImputer(), *map(clone, steps)]
    model = TransformedTargetRegressor(
        make_pipeline(*before, KernelRidge()), transformer=StandardScaler()
    )
    check(model.fit(X, y), Z, path)
    check_gradient(model, Z, path)
    check(make_pipeline(*before, KernelClassifier()).fit(X, np.arange(60) % 3), Z, path)
    check(make_pipeline(*before, PolynomialMap(1)).fit(X), Z, path)


def test_a_processs_variance_is_in_the_raw_targets_units(rng, tmp_path):
    X, y, path = raw_rows(rng, 40), 50 * rng.normal(size=40), tmp_path / "model"
    inner = make_pipeline(MinMaxScaler(), GaussianProcess(RBF(), **FIXED))
    model = TransformedTargetRegressor(inner, transformer=StandardScaler()).fit(X, y)
    mercer.save(model, path)

    def variance(Z):
        return model.regressor_.predict(Z, return_std=True)[1] ** 2 * y.var()

    Z = raw_rows(rng, 6)
    assert_allclose(serve(path, "variance", Z), variance(Z))
    assert_allclose(
        serve(path, "variance_gradient", Z), central_differences(variance, Z).ravel(), rtol=1e-4
    )


def test_names_and_frames_survive(rng, tmp_path):
    X = pd.DataFrame(raw_rows(rng, 40, gaps=True), columns=["a", "b", "c"])
    model = make_pipeline(SimpleImputer(add_indicator=True), MinMaxScaler(), clone(RIDGE))
    model.set_output(transform="pandas").fit(X, X.b)
    loaded = reloaded(model, tmp_path / "model")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert list(loaded[:-1].get_feature_names_out()) == list(model[:-1].get_feature_names_out())
    assert serve(tmp_path / "model", "feature_names", X.to_numpy()) == ["a", "b", "c"]


def test_sparse_rows_pass_a_scaler_and_a_transformer(rng, tmp_path):
    X = documents(rng, 40)
    model = make_pipeline(MaxAbsScaler(), Nystrom(n_components=10, random_state=0), KernelRidge())
    check(model.fit(X, rng.normal(size=40)), documents(rng, 6), tmp_path / "model")


def test_what_cannot_be_served_is_refused(data, tmp_path):
    X, y, _ = data
    for model, words in [
        (
            TransformedTargetRegressor(RIDGE, transformer=PowerTransformer()),
            "but got PowerTransformer",
        ),
        (
            TransformedTargetRegressor(RIDGE, func=np.arcsinh, inverse_func=np.sinh),
            "FunctionTransformer",
        ),
        (TransformedTargetRegressor(transformer=StandardScaler()), "but got LinearRegression"),
        (make_pipeline(Nystrom(n_components=5), StandardScaler()), "Nystrom then StandardScaler"),
        (make_pipeline(SimpleImputer(strategy=np.min), clone(RIDGE)), "strategy: a callable"),
    ]:
        with pytest.raises(TypeError, match=words):
            mercer.save(model.fit(X, y), tmp_path / "model")
    ridge = clone(RIDGE).fit(X, y)
    with pytest.raises(NotFittedError):
        mercer.save(make_pipeline(MinMaxScaler(), ridge), tmp_path / "model")
    with pytest.raises(ValueError, match="different numbers of features"):
        mercer.save(make_pipeline(MinMaxScaler().fit(X[:, :2]), ridge), tmp_path / "model")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("strategy", ["most_frequent", "constant"])
@pytest.mark.parametrize("marker", [-999, 0, 2, -3.4028235e38, 1e20])
def test_any_number_may_mark_the_gaps(marker, strategy, rng, tmp_path):
    X, Z = (np.nan_to_num(raw_rows(rng, n, gaps=True), nan=marker) for n in (60, 25))
    imputer = SimpleImputer(missing_values=marker, strategy=strategy)
    check(make_pipeline(imputer, clone(RIDGE)).fit(X, X[:, 1]), Z, tmp_path / "model")


def test_a_switch_that_changed_after_the_fit_is_obeyed(rng, tmp_path):
    X, inner = raw_rows(rng, 60), make_pipeline(StandardScaler(), "passthrough")
    model = make_pipeline(inner, RobustScaler(), KernelRidge()).fit(X, X[:, 1])
    inner[0].with_std = model[1].with_centering = False
    check(model, X, tmp_path / "model")


def test_a_wrapped_model_may_lose_its_own_splitter(rng, tmp_path):
    class Halves(KFold):
        pass

    X, search = raw_rows(rng, 60), mercer.KernelRidgeCV(kernel=RBF(), cv=Halves(2))
    model = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), search), transformer=StandardScaler()
    )
    with pytest.warns(UserWarning, match="cv is not plain data"):
        loaded = reloaded(model.fit(X, X[:, 1]), tmp_path / "model")
    assert_array_equal(loaded.predict(X), model.predict(X))


def test_too_many_steps_are_refused(rng, tmp_path):
    X = raw_rows(rng, 9)
    model = make_pipeline(*(MaxAbsScaler() for _ in range(33)), KernelRidge()).fit(X, X[:, 1])
    with pytest.raises(ValueError, match="may have 32 steps"):
        mercer.save(model, tmp_path / "model")
