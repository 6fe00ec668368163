import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import mercer
from mercer import bandit, plot, rkhs
from mercer.kernels import RBF

X = np.linspace(0, 5, 20)[:, None]
Y = np.sin(X[:, 0]) + 0.1 * np.cos(40 * X[:, 0])


@pytest.fixture
def ax():
    return Figure().subplots()


def test_a_fit_shows_the_models_mean_and_band_under_the_columns_names(ax):
    frame, target = pd.DataFrame(X, columns=["cost in $ or $^"]), pd.Series(Y, name="größe")
    model = mercer.GaussianProcess(RBF(), optimize=False).fit(frame, target)
    plot.fit(model, frame, target, width=3, ax=ax).figure.draw_without_rendering()
    grid, mean = ax.lines[0].get_data()
    expected, std = model.predict(pd.DataFrame(grid, columns=frame.columns), return_std=True)
    assert_array_equal(mean, expected)
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        max(mean + 3 * std)
    )
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("cost in $ or $^", "größe")
    with pytest.raises(ValueError, match="one feature"):
        plot.fit(model, np.c_[X, X])


def test_a_spectrum_shows_its_values_and_functions():
    spectrum = rkhs.spectrum(RBF(), X)
    left, right = plot.spectrum(spectrum, 3, ax=Figure().subplots(1, 2))
    assert_array_equal(left.lines[0].get_ydata(), spectrum.eigenvalues[: spectrum.rank])
    grid, third = right.lines[-1].get_data()
    assert_allclose(third, spectrum.eigenfunctions(grid[:, None])[:, 2], atol=1e-12)


def test_leave_one_out_marks_the_choice(ax):
    model = mercer.KernelRidgeCV(alphas=[1, 1e-3, 0.1], length_scales=[0.5, 1]).fit(X, Y)
    *curves, choice = plot.leave_one_out(model, ax=ax).lines
    assert_array_equal(curves[1].get_ydata(), model.cv_errors_[1, [1, 2, 0], 0])
    assert_array_equal(choice.get_xydata(), [[model.alpha_, model.cv_errors_.min()]])


def test_gain_and_progress(ax):
    assert_array_equal(plot.gain({"a": [1, 3]}, ax=ax).lines[0].get_xydata(), [[1, 1], [2, 3]])
    optimizer = bandit.Optimizer([(0, 5)], maximize=False)
    optimizer.tell(X[:4], [3, 5, 2, 4])
    assert list(plot.progress(optimizer, optimum=1, ax=ax).lines[-1].get_ydata()) == [2, 2, 1, 1]


@pytest.mark.slow
def test_the_example_draws_the_manuals_pictures(tmp_path):
    root = Path(__file__).parents[2]
    runpy.run_path(str(root / "python/examples/pictures.py"))["main"](tmp_path)
    pyplot.close("all")
    in_the_manual = {p.name for p in (root / "docs/images").iterdir()}
    assert {p.name for p in tmp_path.iterdir()} == in_the_manual - {"speed.png"}  # bench draws that
