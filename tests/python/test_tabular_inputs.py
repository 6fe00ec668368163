"""A table gives the same model however it is held, or a message that names the cause."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import mercer
from mercer import TabularClassifier, TabularRegressor
from tables import noisy, shop

FRAME, TRUTH = shop(160)
NEW = shop(30, seed=1)[0]


def fit(X, y=None, **options):
    return TabularRegressor(0.1, random_state=0).fit(X, noisy(TRUTH) if y is None else y, **options)


@pytest.fixture(scope="module")
def model():
    return fit(FRAME)


def with_days(convert):
    return lambda frame: frame.assign(day=convert(frame.day))


HOLDERS = {
    "polars": pl.from_pandas,
    "polars categories": lambda f: pl.from_pandas(f).with_columns(
        pl.col("colour").cast(pl.Categorical), pl.col("day").cast(pl.Date)
    ),
    "arrow": pa.Table.from_pandas,
    "arrow dictionary": lambda f: pa.Table.from_pandas(f.astype({"colour": "category"})),
    "arrow batch": pa.RecordBatch.from_pandas,
    "nullable": lambda f: f.convert_dtypes(),
    "arrow in pandas": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda f: f.astype(object),
    "categorical": lambda f: f.astype(
        {"colour": pd.CategoricalDtype(["unused", "red", "grün", "green"])}
    ),
    "bytes": lambda f: f.assign(colour=f.colour.map(str.encode, na_action="ignore")),
    "decimals": lambda f: f.assign(size=f["size"].map(Decimal)),
    **{unit: with_days(lambda day, unit=unit: day.dt.as_unit(unit)) for unit in ("s", "ms", "ns")},
    "dates": with_days(lambda day: day.dt.date),
    "zone": with_days(lambda day: day.dt.tz_localize("UTC")),
    "periods": with_days(lambda day: day.dt.to_period("D")),
    "uuids": lambda f: f.assign(id=[uuid.uuid5(uuid.NAMESPACE_OID, each) for each in f.id]),
    "index": lambda f: f.set_axis(np.arange(len(f))[::-1]),
}


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_every_holder_gives_the_same_bits(holder, model):
    expected = model.predict(NEW)
    assert_array_equal(model.predict(holder(NEW)), expected)
    assert_array_equal(fit(holder(FRAME)).predict(NEW), expected)


@pytest.mark.parametrize(
    "holder", [pd.DataFrame.to_numpy, lambda f: f.to_numpy().tolist()], ids=["array", "lists"]
)
def test_columns_without_names_go_by_position(holder, model):
    unnamed = fit(holder(FRAME))
    assert_array_equal(unnamed.predict(holder(NEW)), model.predict(NEW))
    with pytest.raises(ValueError, match="X has 8 features, but TabularRegressor is expecting 9"):
        unnamed.predict(holder(NEW.iloc[:, 1:]))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(holder(NEW))


def test_masked_entries_are_gaps(rng):
    X = np.c_[TRUTH - TRUTH.mean(), rng.normal(size=160)]
    masked = np.ma.masked_greater(X, 1)
    assert_array_equal(fit(masked).predict(masked), fit(masked.filled(np.nan)).predict(masked))


def test_columns_are_matched_by_name(model):
    shuffled = NEW[NEW.columns[::-1]].assign(extra=[[1, 2]] * len(NEW))
    assert_array_equal(model.predict(shuffled), model.predict(NEW))
    with pytest.raises(ValueError, match=r"missing .*'size', 'day'"):
        model.predict(NEW.drop(columns=["day", "size"]))
    with pytest.raises(ValueError, match=r"missing .*'size'"):
        model.predict(NEW.rename(columns=str.upper))
    with pytest.raises(ValueError, match="two columns named 'size'"):
        fit(pd.concat([FRAME, FRAME["size"]], axis=1))


@pytest.mark.parametrize(
    "labels",
    [
        range(9),
        range(10, 19),
        pd.MultiIndex.from_product([[*"abc"], [1, 2, 3]]),
        pd.Index(list(np.array([*"abcdefghi"])), object),
    ],
    ids=["places", "numbers", "tuples", "NumPy text"],
)
def test_labels_of_any_type_are_matched(labels, model):
    fitted = fit(FRAME.set_axis(labels, axis=1))
    assert_array_equal(
        fitted.predict(NEW.set_axis(labels, axis=1).iloc[:, ::-1]), model.predict(NEW)
    )
    assert_array_equal(
        model.predict(pd.concat([NEW, NEW["size"].rename(0)], axis=1)), model.predict(NEW)
    )


def test_a_change_of_zone_or_unit_warns(model, tmp_path):
    in_tokyo = NEW.assign(day=NEW.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    mercer.save(model, tmp_path / "model")
    with pytest.warns(UserWarning, match="'day' of X held dates without a time zone, but now"):
        assert_array_equal(mercer.load(tmp_path / "model").predict(in_tokyo), model.predict(NEW))
    assert_array_equal(model.predict(in_tokyo.astype({"day": str})), model.predict(NEW))
    assert_array_equal(
        model.predict(NEW.assign(day=NEW.day.dt.strftime("%Y-%m-%d %H:%M"))), model.predict(NEW)
    )
    with pytest.warns(UserWarning, match="held numbers, but now holds durations"):
        model.predict(NEW.assign(size=pd.to_timedelta(NEW["size"], unit="D")))


def test_a_column_is_read_as_it_was_in_the_fit(model):
    assert_array_equal(
        model.predict(NEW.astype({"size": "category", "member": "category"})), model.predict(NEW)
    )
    codes = 2**60 + np.arange(160) % 4
    fitted = fit(pd.DataFrame({"shop": pd.Categorical(codes)}), noisy(3.0 * (codes % 4)))
    for column in (codes[:3], pd.Categorical([*codes[:3].tolist(), None])):
        assert_allclose(fitted.predict(pd.DataFrame({"shop": column}))[:3], [0, 3, 6], atol=0.3)


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (FRAME.day.dt.strftime("%d/%m/%Y"), "dates"),
        (FRAME["size"].map(lambda x: f"{1e3 * x:,.2f}"), "numbers"),
        (FRAME["size"].map("{:.1%}".format), "numbers"),
    ],
)
def test_local_ways_to_write_numbers_and_dates_are_named(column, kind):
    with pytest.warns(UserWarning, match=f"'extra' holds {kind} stored as text"):
        fit(FRAME.assign(extra=column))


def test_a_few_misspelt_entries_among_many_are_named(model):
    rows = pd.concat([NEW] * 100, ignore_index=True)
    rows.loc[1, "colour"] = "RED"
    with pytest.warns(UserWarning, match="'RED' differs from the fit's 'red'"):
        model.predict(rows)


def test_the_order_of_the_rows_and_the_units_do_not_matter(model, rng):
    order = rng.permutation(len(FRAME))
    assert_array_equal(fit(FRAME.iloc[order], noisy(TRUTH)[order]).predict(NEW), model.predict(NEW))

    def in_other_units(frame):
        return frame.assign(size=1e9 + 1e6 * frame["size"], income=1e-200 * frame.income)

    other = fit(in_other_units(FRAME), 1e100 * noisy(TRUTH))
    assert_allclose(other.predict(in_other_units(NEW)) / 1e100, model.predict(NEW), atol=1e-5)


def test_new_gaps_categories_and_outliers_stay_within_reason(model):
    rows = NEW.head(4).assign(size=[np.nan, 1e300, -1e300, 2], colour=["red", "pink", None, "red"])
    rows["day"], rows["member"] = [pd.NaT, *rows.day[1:]], None
    values = model.predict(rows)
    assert TRUTH.min() < values.min() < values.max() < TRUTH.max()
    assert_array_equal(model.predict(rows.head(1)), values[:1])  # Its gaps have no type.


def test_a_gap_can_carry_the_signal(rng):
    x = rng.normal(size=160)
    gap = rng.random(160) < 0.3
    fitted = fit(np.where(gap, np.nan, x)[:, None], x + 5 * gap)
    assert_allclose(fitted.predict([[np.nan], [0]]), [5, 0], atol=0.5)


def test_numbers_may_name_categories():
    codes = np.arange(160) % 4
    fitted = fit(
        pd.DataFrame({"shop": pd.Categorical(codes)}), noisy(np.array([0, 9, 3, 6.0])[codes])
    )
    for column in ([1, 2], [1.0, 2.0], ["1", "2"], pd.Categorical([1.0, 2.0])):
        assert_allclose(fitted.predict(pd.DataFrame({"shop": column})), [9, 3], atol=0.3)


def test_durations_times_and_intervals_are_columns(rng):
    hours = rng.integers(0, 24, 160)
    for column in (
        pd.to_timedelta(hours, unit="h"),
        [datetime.time(hour) for hour in hours],
        pd.cut(hours, 6),
        pd.Timestamp("2020-01-01")
        + pd.to_timedelta(hours + 24 * rng.integers(0, 900, 160), unit="h"),
    ):
        frame = pd.DataFrame({"when": column})
        assert TabularRegressor(0.3, random_state=0).fit(frame, hours).summary_.error < 1.5


def test_numbers_and_dates_stored_as_text_are_named(model):
    text = FRAME["size"].round(1).astype(str).where(FRAME.index > 3, "?")
    with pytest.warns(UserWarning, match=r"'size' holds numbers stored as text.*'\?'") as caught:
        fit(FRAME.assign(size=text))
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="'day' holds dates stored as text"):
        fit(FRAME.astype({"day": str}))
    fit(FRAME.assign(size=text.astype("category")))
    with pytest.raises(ValueError, match=r"'size' held numbers .* numbers stored as text"):
        model.predict(NEW.astype({"size": str}))
    assert_array_equal(model.predict(NEW.astype({"day": str})), model.predict(NEW))


@pytest.mark.parametrize(
    ("colours", "words"),
    [
        (NEW.colour.str.upper(), "differs from the fit's '.*' only in letter case or spaces"),
        (NEW.colour + " ", "only in letter case or spaces"),
        (NEW.colour.str[::-1], "100% of the entries of column 'colour' are categories unseen"),
        (np.arange(30), "unseen in the fit, such as '29'"),
    ],
)
def test_mostly_unseen_categories_are_named(colours, words, model):
    with pytest.warns(UserWarning, match=words):
        model.predict(NEW.assign(colour=colours))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"size": np.inf}, "column 'size' contains infinity"),
        ({"size": "large"}, "'size' held numbers in the fit, but now holds text, such as 'large'"),
        ({"size": NEW.day}, "'size' held numbers in the fit, but now holds dates"),
        ({"day": 1.7e9}, "'day' held dates in the fit, but now holds numbers"),
        ({"day": "2024-02-30"}, "'day' held dates .* '2024-02-30'"),
        ({"day": [NEW.day[0], *"x" * 29]}, "column 'day' of X mixes dates"),
        ({"size": 1j}, "Complex data"),
        ({"size": [[1]] * 30}, "column 'size' of X is not usable"),
    ],
)
def test_a_column_of_the_wrong_kind_is_named(changes, words, model):
    with pytest.raises((TypeError, ValueError), match=words):
        model.predict(NEW.assign(**changes))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: m.fit(FRAME.head(0), []), "0 sample"),
        (lambda m: m.fit(FRAME[[]], TRUTH), "0 feature"),
        (lambda m: m.fit(FRAME, TRUTH[1:]), "y has 159 rows, but X has 160"),
        (lambda m: m.fit(FRAME, FRAME.noise), "NaN"),
        (lambda m: m.fit(FRAME, FRAME.colour), "y is not usable"),
        (lambda m: m.fit(FRAME["size"], TRUTH), "must be 2-D"),
        (lambda m: m.fit(sparse.eye(160), TRUTH), "X is sparse"),
        (lambda m: m.fit(pl.from_pandas(FRAME).lazy(), TRUTH), "collect it first"),
        (lambda m: m.fit(FRAME, TRUTH, -np.ones(160)), "negative"),
        (lambda m: m.set_params(effort=0).fit(FRAME, TRUTH), "effort must be from 0.01 to 100"),
        (lambda m: m.set_params(effort="high").fit(FRAME, TRUTH), "effort must be a real number"),
        (lambda m: m.predict_interval(NEW, 90), "coverage must be between 0 and 1"),
        (lambda _: TabularClassifier().fit(FRAME, ["a"] * 160), "two classes"),
    ],
)
def test_a_bad_call_is_named_and_loses_nothing(call, words):
    fitted = fit(FRAME)
    expected = fitted.predict(NEW)
    with pytest.raises((TypeError, ValueError), match=words):
        call(fitted)
    assert_array_equal(fitted.predict(NEW), expected)
