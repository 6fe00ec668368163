"""What the tabular models learn, and what they say about themselves."""

import os
import pickle
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import estimator_checks_generator

import mercer
from mercer import TabularClassifier, TabularRegressor
from tables import noisy, shop
from test_model_files import serve


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.fixture(scope="module")
def regressor():
    frame, truth = shop(800)
    return TabularRegressor(0.5, random_state=0).fit(frame, noisy(truth))


@pytest.fixture(scope="module")
def classifier():
    frame, truth = shop(300)
    labels = np.array(["low", "middle", "high"])[np.digitize(noisy(truth), [0.5, 2.5])]
    return TabularClassifier(0.2, random_state=0).fit(frame, labels)


@pytest.fixture(scope="module")
def in_leaves():
    """So little effort makes this table a large one."""
    frame, truth = shop(5000)
    return TabularRegressor(0.01, random_state=0).fit(frame, noisy(truth))


@pytest.mark.filterwarnings("ignore:On the held-out rows")
@pytest.mark.parametrize(
    ("estimator", "check"),
    # Older versions of parametrize_with_checks give pytest a generator, which it deprecates.
    [
        pair
        for model in (TabularRegressor(0.05), TabularClassifier(0.05))
        for pair in estimator_checks_generator(model)
    ],
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_beats_boosting_on_a_raw_table(regressor):
    (frame, truth), (new, expected) = shop(800), shop(2000, seed=1)

    def by_hand(rows):
        days = {"day": rows.day.astype("int64"), "weekday": rows.day.dt.day_of_week}
        return rows.drop(columns=["id", "empty"]).astype({"colour": "category"}).assign(**days)

    trees = HistGradientBoostingRegressor(categorical_features="from_dtype").fit(
        by_hand(frame), noisy(truth)
    )
    assert rmse(regressor.predict(new), expected) < 0.9 * rmse(
        trees.predict(by_hand(new)), expected
    )


@pytest.mark.parametrize("fixture", ["regressor", "in_leaves"])
def test_the_summary_and_the_intervals_hold_on_new_rows(fixture, request):
    model = request.getfixturevalue(fixture)
    new, truth = shop(3000, seed=1)
    y, summary = noisy(truth), model.summary_
    assert summary.error == pytest.approx(rmse(model.predict(new), y), rel=0.15)
    assert summary.baseline_error == pytest.approx(y.std(), rel=0.15)
    assert summary.error < 0.3 * summary.baseline_error
    for coverage in (0.5, 0.9):
        lower, upper = model.predict_interval(new, coverage=coverage)
        spread = np.sqrt(coverage * (1 - coverage) / summary.held_out_rows)
        assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(coverage, abs=3 * spread)


def test_too_few_rows_give_an_infinite_interval(regressor):
    new = shop(2, seed=1)[0]
    assert regressor.summary_.held_out_rows == 200
    assert np.isfinite(regressor.predict_interval(new, 200 / 201)).all()
    with pytest.warns(UserWarning, match="held out 200 rows, which are too few"):
        assert np.isinf(regressor.predict_interval(new, 0.999)).all()


def test_importances_are_by_original_column(regressor):
    shares = pd.Series(regressor.feature_importances_, regressor.feature_names_in_)
    assert shares.sum() == pytest.approx(1)
    assert shares.idxmax() == "colour"
    assert shares[["size", "income", "member", "day"]].min() > 0.02
    assert shares["noise"] < 0.002
    assert shares[["constant", "empty", "id"]].max() == 0


def test_the_picture_shows_the_columns_and_the_members(regressor):
    from matplotlib.figure import Figure

    columns, members = mercer.plot.importances(regressor, 3, ax=Figure().subplots(1, 2))
    assert [bar.get_width() for bar in columns.patches] == sorted(regressor.feature_importances_)[
        :-4:-1
    ]
    assert columns.get_yticklabels()[0].get_text() == "colour"
    assert [bar.get_width() for bar in members.patches][:-2] == [
        m.error for m in regressor.summary_.members
    ]


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_are_calibrated(classes, rng):
    X = rng.normal(size=(5500, 3))
    chances = softmax(np.tanh(X) @ rng.normal(size=(3, classes)) * 2, axis=1)
    y = (chances.cumsum(axis=1) < rng.random((5500, 1))).sum(axis=1)
    model = TabularClassifier(0.3, random_state=0).fit(X[:1500], y[:1500])
    found = model.predict_proba(X[1500:])
    peer = CalibratedClassifierCV(HistGradientBoostingClassifier(max_iter=30), cv=3)
    assert log_loss(y[1500:], found) < log_loss(
        y[1500:], peer.fit(X[:1500], y[:1500]).predict_proba(X[1500:])
    )
    # The expected calibration error, in five bins, is within the noise of the 375 held-out rows.
    excess = np.bincount((5 * found).astype(int).ravel(), (found - chances[1500:]).ravel())
    assert np.abs(excess).sum() / found.size < np.sqrt(0.25 * 5 / 375) / 2
    assert_array_equal(model.predict(X[1500:]), found.argmax(axis=1))
    assert_allclose(np.exp(model.predict_log_proba(X[1500:])), found)


def test_thousands_of_categories_are_learnt_and_do_not_leak(rng):
    effects = rng.normal(size=1000)
    real, idle = rng.integers(0, 1000, (2, 6000))
    frame = pd.DataFrame({"real": [f"r{k}" for k in real], "idle": [f"i{k}" for k in idle]})
    y = effects[real] + 0.5 * rng.normal(size=6000)
    model = TabularRegressor(0.05, random_state=0).fit(frame[:5000], y[:5000])
    error = rmse(model.predict(frame[5000:]), y[5000:])
    assert error < 0.66  # The exact posterior mean of all the rows gives 0.57.
    assert model.summary_.error == pytest.approx(error, rel=0.1)
    assert model.feature_importances_[1] < 0.03


def test_a_table_of_few_distinct_rows_gives_their_rates(rng):
    cell = rng.integers(0, 3, 1200)
    rates = np.array([0.1, 0.6, 0.95])
    model = TabularClassifier(0.1, random_state=0).fit(
        np.array(list("abc"))[cell, None], rng.random(1200) < rates[cell]
    )
    assert_allclose(model.predict_proba([["a"], ["b"], ["c"]])[:, 1], rates, atol=0.08)


def test_weights_count(rng):
    X = np.repeat(rng.uniform(size=(150, 1)), 2, axis=0)
    side = np.arange(300) % 2
    y = 10 * X[:, 0] + side
    model = TabularRegressor(0.2, random_state=0).fit(X, y, 1 + 8 * side)
    assert np.mean(model.predict(X) - 10 * X[:, 0]) == pytest.approx(0.9, abs=0.1)
    ignoring = TabularRegressor(0.2, random_state=0).fit(X, np.where(side, y, 1e9), side)
    assert_array_equal(
        ignoring.predict(X), TabularRegressor(0.2, random_state=0).fit(X[1::2], y[1::2]).predict(X)
    )
    labels = np.digitize(X[:, 0], [0.3, 0.6])
    assert TabularClassifier(0.05).fit(X, labels, labels != 1).classes_.tolist() == [0, 2]


def test_copies_of_rows_do_not_flatter_the_summary():
    frame, truth = shop(200)
    twice = TabularRegressor(0.1, random_state=0).fit(
        pd.concat([frame, frame]), np.tile(noisy(truth), 2)
    )
    assert (
        twice.summary_.error
        == TabularRegressor(0.1, random_state=0).fit(frame, noisy(truth)).summary_.error
    )


@pytest.mark.parametrize("copies", [2, 12])
def test_copies_under_other_identifiers_do_not_flatter_it(copies, rng):
    frame = pd.concat([pd.DataFrame(rng.normal(size=(150, 2)), columns=["a", "b"])] * copies)
    y = 3 * frame.a + np.tile(rng.normal(size=150), copies)
    frame = frame.assign(number=np.arange(len(y)), name=[f"row {i}" for i in range(len(y))])
    assert TabularRegressor(0.1, random_state=0).fit(frame, y).summary_.error > 0.7


def test_rows_that_agree_by_chance_are_all_kept():
    X = pd.DataFrame({"c": [*"abc"] * 8})
    assert_allclose(
        TabularRegressor(0.1, random_state=0).fit(X, [0, 10, 20] * 8).predict(X[:3]),
        [0, 10, 20],
        atol=0.1,
    )
    with pytest.warns(UserWarning, match="a category of its own for each row"):
        TabularRegressor(0.1).fit(X[:3], [0, 10, 20], [8, 8, 8])


def test_a_rare_flag_gets_its_share_of_the_importance(rng):
    X = np.c_[np.arange(1500) % 50 == 0, rng.normal(size=(1500, 19))]
    model = TabularRegressor(0.1, random_state=0).fit(X, 20 * X[:, 0] + X[:, 1])
    variances = np.var(20 * X[:, 0]), np.var(X[:, 1])
    assert_allclose(model.feature_importances_[:2], np.divide(variances, sum(variances)), atol=0.05)


def test_one_heavy_row_does_not_spoil_the_rest(rng):
    X = rng.normal(size=(600, 2))
    y, weights = X[:, 0] + np.sin(2 * X[:, 1]), np.r_[1e6, np.ones(399)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Most of the weight is in")
        model = TabularRegressor(0.2, random_state=0).fit(X[:400], noisy(y[:400]), weights)
    assert rmse(model.predict(X[400:]), y[400:]) < 0.3


def test_many_rows_at_few_points_give_their_means(rng):
    X = rng.integers(0, 2, (30_000, 2))
    y = X @ [1.0, 2.0] + rng.normal(size=len(X))
    model = TabularRegressor(0.01, random_state=0).fit(X, y)
    means = pd.Series(y).groupby(X @ [1, 2]).transform("mean")
    assert_allclose(model.predict(X), means, atol=5e-3)
    assert model.summary_.error == pytest.approx(1, abs=0.04)


def test_outliers_that_spoil_a_fit_are_named(rng):
    X = rng.normal(size=(600, 2))
    with pytest.warns(UserWarning, match="variance of y is in 3 of its rows. Correct or drop"):
        TabularRegressor(0.1, random_state=0).fit(X, X[:, 0] + 1e4 * (np.arange(600) < 3))


def test_a_fit_that_learns_nothing_warns(rng):
    with pytest.warns(UserWarning, match="no better than the mean"):
        model = TabularRegressor(0.2, random_state=0).fit(
            rng.normal(size=(400, 3)), rng.normal(size=400)
        )
    assert model.predict(rng.normal(size=(100, 3))).std() < 0.25
    with pytest.warns(UserWarning, match="no better than the commonest class"):
        prior = TabularClassifier().fit([[f"row {i}"] for i in range(400)], np.arange(400) % 4 == 0)
    assert_allclose(prior.predict_proba([["new"]]), [[0.75, 0.25]], atol=0.01)


@pytest.mark.parametrize("rows", [1, 2, 3, 10])
def test_tiny_and_constant_tables(rows):
    X = np.arange(rows)[:, None]
    assert_array_equal(TabularRegressor(0.1).fit(X, np.full(rows, 0.1)).predict(X), 0.1)
    values = TabularRegressor(0.3, random_state=0).fit(X, X[:, 0]).predict(X)
    assert np.abs(values - X[:, 0]).max() < 1


def test_threads_do_not_change_the_bits_and_progress_is_shown(in_leaves, capsys):
    frame, truth = shop(5000)
    alone = TabularRegressor(0.01, random_state=0, n_jobs=1, verbose=True).fit(frame, noisy(truth))
    assert "tuning" in capsys.readouterr().err
    assert_array_equal(alone.predict(frame[:300]), in_leaves.predict(frame[:300]))


def as_cells(frame):
    def cell(value):
        if isinstance(value, str | pd.Timestamp):
            return f'"{value}'
        return "nan" if pd.isna(value) else repr(float(value))

    return "".join("\t".join(map(cell, row)) + "\n" for row in frame.itertuples(index=False))


@pytest.mark.parametrize("fixture", ["regressor", "classifier", "in_leaves"])
def test_one_file_serves_raw_rows_with_pythons_bits(fixture, request, tmp_path):
    model, new = request.getfixturevalue(fixture), shop(40, seed=1)[0]
    new.loc[0, "colour"], new.loc[1, "size"], new.loc[2, "day"] = "pink", np.nan, pd.NaT
    new.loc[3, "day"] += pd.Timedelta(hours=5, milliseconds=250)

    def answers(each):
        if fixture == "classifier":
            return each.predict_proba(new)
        return np.column_stack([each.predict(new), *each.predict_interval(new)])

    mercer.save(model, tmp_path / "model")
    for copy in mercer.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(answers(copy), answers(model))
        assert_array_equal(copy.predict(new), model.predict(new))
        assert_array_equal(copy.feature_importances_, model.feature_importances_)
        assert (copy.summary_, copy.get_params()) == (model.summary_, model.get_params())
    assert serve(tmp_path / "model", "feature_names", np.ones((1, 9))) == list(new.columns)
    command = [os.environ["MERCER_SERVE"], tmp_path / "model", "cells"]
    served = subprocess.check_output(command, input=as_cells(new).encode())
    assert_array_equal(np.frombuffer(served), answers(model).ravel())
