from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import PolynomialFeatures

from mercer import PolynomialMap


@pytest.mark.parametrize("coef0", [0, 0.7])
@pytest.mark.parametrize("degree", [1, 2, 3, 6])
@pytest.mark.parametrize("d", [1, 2, 5])
def test_inner_products_are_the_kernel(d, degree, coef0, rng):
    X = rng.normal(size=(9, d))
    model = PolynomialMap(degree, 0.3, coef0).fit(X)
    F, K = model.transform(X), (0.3 * X @ X.T + coef0) ** degree
    assert F.shape[1] == len(model.get_feature_names_out())
    assert F.shape[1] == comb(d + degree - (coef0 == 0), degree)
    assert_allclose(F @ F.T, K, atol=1e-14 * K.max())


def test_a_high_degree_does_not_overflow_on_the_way():
    F = PolynomialMap(700).fit_transform([[0.1, 0.1]])
    assert_allclose(F @ F.T, 1.02**700)


def test_the_monomials_and_their_names_are_scikit_learns(rng):
    X = pd.DataFrame(rng.normal(size=(4, 3)), columns=["age", "007", "größe"])
    ours, theirs = PolynomialMap(3).fit(X), PolynomialFeatures(3).fit(X)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    scales = ours.transform(X * 0 + 1)[0]
    assert_allclose(ours.transform(X), theirs.transform(X) * scales)
    assert_allclose(PolynomialMap(2, coef0=0).fit_transform([[2, 3]]), [[4, 6 * np.sqrt(2), 9]])


@pytest.mark.parametrize(
    ("model", "X", "error", "words"),
    [
        (PolynomialMap(0), [[1]], ValueError, "degree"),
        (PolynomialMap(2, coef0=-1), [[1]], ValueError, "coef0"),
        (PolynomialMap(10**6), [[1]], ValueError, "up to degree 1000"),
        (PolynomialMap(20), np.ones((1, 100)), ValueError, "Lower the degree"),
        (PolynomialMap(5, max_memory=1e6), np.ones((1, 50)), MemoryError, "Lower the degree"),
        (PolynomialMap(3), [[1e200]], ArithmeticError, "overflow"),
        (PolynomialMap(3), np.float32([[1e20]]), ArithmeticError, "overflow"),
    ],
)
def test_refusals_name_their_cause(model, X, error, words):
    with pytest.raises(error, match=words):
        model.fit_transform(X)
