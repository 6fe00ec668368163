"""Every public call that takes max_memory keeps to it, and asks for little more than it uses."""

import ctypes
import gc
import inspect
import multiprocessing
import platform
import re
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import mercer
from examples import documents
from mercer import (
    GaussianProcess,
    KernelClassifier,
    KernelClassifierCV,
    KernelRegressor,
    KernelRidge,
    KernelRidgeCV,
    Nystrom,
    PolynomialMap,
    RandomFeatures,
    rkhs,
)
from mercer.kernels import RBF, Linear, Matern
from test_released_api import public_members

# The manual allows each thread a few megabytes of blocks, and huge pages round up to two.
UNCOUNTED = 12e6
UNITS = {"bytes": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}
FIXED = {"noise": 0.1, "optimize": False}
NYSTROM = {"approximation": "nystrom", "random_state": 0}
RANDOM = {"approximation": "random_features", "random_state": 0}


def rows(n, d=4):
    return np.random.default_rng(n).random((n, d))


def wave(n, d=4):
    X = rows(n, d)
    return X, np.sin(4 * X[:, 0]) + 0.1 * np.sin(1e4 * X[:, -1])


def classes(n, count):
    X = rows(n)
    return X, (count * X[:, 0]).astype(int)


def corpus(n, terms):
    X = documents(np.random.default_rng(n), n, 100_000, terms)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, np.sin(np.arange(n))


def function(call, *arguments, **options):
    return lambda budget: call(*arguments, **options, max_memory=budget)


def method(model, name, *arguments):
    return lambda budget: getattr(model.set_params(max_memory=budget), name)(*arguments)


def fit(model, *data):
    return method(model, "fit", *data)


def process(n=300, **options):
    return GaussianProcess(RBF(), **FIXED, **options).fit(*wave(n))


def at(points, draws):
    def call(budget):
        draws._mean.max_memory = budget
        return draws(points)

    return call


def spectrum_sample(budget, points=rows(200)):  # noqa: B008
    return rkhs.spectrum(RBF(), points, max_memory=budget).sample(points, 10_000)


def solved_stream():
    model = KernelRidge(kernel=RBF(), n_components=1500, **RANDOM).partial_fit(*wave(50))
    return method(model, "predict", rows(2))


# A name starts with the public name that takes max_memory. Each value makes a function of a budget.
CALLS = {
    "Kernel.__call__": lambda: function(RBF(), rows(2200)),
    "Kernel.diag": lambda: function(RBF().diag, rows(4_000_000, 1)),
    "Kernel.matvec": lambda: function(RBF().matvec, rows(4, 40), rows(10**5, 40), rows(10**5, 1)),
    "KernelRidge cholesky": lambda: fit(KernelRidge(kernel=RBF(), solver="cholesky"), *wave(3000)),
    "KernelRidge wide": lambda: fit(KernelRidge(kernel=RBF(50)), *wave(150, 20_000)),
    "KernelRidge sparse y": lambda: fit(
        KernelRidge(kernel=RBF()), rows(400), sparse.eye_array(400, 3000, format="csr")
    ),
    "KernelRidge sparse X": lambda: fit(KernelRidge(kernel=RBF(50)), *corpus(300, 15_000)),
    "KernelRidge sparse Nystrom": lambda: fit(
        KernelRidge(kernel=RBF(9), n_components=1800, **NYSTROM), *corpus(2500, 100)
    ),
    "KernelRidge primal": lambda: fit(KernelRidge(), *wave(500_000)),
    "KernelRidge state space": lambda: fit(KernelRidge(kernel=Matern()), *wave(500_000, 1)),
    "KernelRidge Nystrom": lambda: fit(
        KernelRidge(kernel=RBF(0.1), n_components=1800, **NYSTROM), *wave(2000)
    ),
    "KernelRidge singular": lambda: fit(
        KernelRidge(0, kernel=RBF(5), solver="cholesky"), *wave(1300)
    ),
    "KernelRidge foreign": lambda: fit(KernelRidge(kernel="cosine"), *wave(2500)),
    "KernelRidge predict": lambda: method(
        KernelRidge().fit(rows(20), rows(20, 10)), "predict", rows(500_000)
    ),
    "KernelRidge second partial_fit": lambda: method(
        KernelRidge(kernel=RBF(), n_components=2000, **RANDOM).partial_fit(*wave(50)),
        "partial_fit",
        *wave(50),
    ),
    "KernelRidge stream's solve": solved_stream,
    "KernelRidgeCV": lambda: fit(KernelRidgeCV(length_scales=[1]), *wave(1800)),
    "KernelRidgeCV folds": lambda: fit(
        KernelRidgeCV([1], kernel=Linear(), cv=10), *wave(400_000, 2)
    ),
    "KernelRegressor": lambda: fit(KernelRegressor(n_components=10, **NYSTROM), *wave(200_000)),
    "KernelClassifier": lambda: fit(KernelClassifier(kernel=Linear()), *classes(100_000, 2)),
    "KernelClassifier softmax": lambda: fit(
        KernelClassifier(100, kernel=RBF(), multiclass="softmax"), *classes(1500, 60)
    ),
    "KernelClassifier softmax tall": lambda: fit(
        KernelClassifier(multiclass="softmax", n_components=10, **NYSTROM), *classes(50_000, 5)
    ),
    "KernelClassifier predict_proba": lambda: method(
        KernelClassifier().fit(*classes(50, 10)), "predict_proba", rows(300_000)
    ),
    "KernelClassifierCV": lambda: fit(KernelClassifierCV(length_scales=[1]), *classes(1800, 3)),
    "KernelClassifierCV tall": lambda: fit(
        KernelClassifierCV([1], kernel=Linear()), *classes(200_000, 3)
    ),
    "GaussianProcess tuned": lambda: fit(
        GaussianProcess(RBF(bounds={"length_scale": "fixed"}), noise_bounds=(0.1, 0.1001)),
        *wave(1900),
    ),
    "GaussianProcess Vecchia": lambda: fit(
        GaussianProcess(Matern(), approximation="vecchia", n_neighbors=8, **FIXED),
        *wave(150_000, 2),
    ),
    "GaussianProcess series": lambda: fit(
        GaussianProcess(Matern() + Matern(0.1, 0.5), trend="linear", **FIXED), *wave(300_000, 1)
    ),
    "GaussianProcess wide": lambda: fit(GaussianProcess(), *wave(300, 6000)),
    "GaussianProcess covariance": lambda: method(process(), "predict", rows(2200), False, True),
    "GaussianProcess std": lambda: method(process(20), "predict", rows(2_000_000), True),
    "GaussianProcess likelihood": lambda: method(
        process(2200), "log_marginal_likelihood", None, None, True
    ),
    "GaussianProcess sample_y": lambda: method(process(), "sample_y", rows(2000), 200),
    "GaussianProcess sample_functions": lambda: method(process(), "sample_functions", 1500),
    "GaussianProcess drawn functions": lambda: at(
        rows(20_000), process(20).sample_functions(200, n_components=16)
    ),
    "KernelRidge predict_gradient": lambda: method(
        KernelRidge(kernel=RBF()).fit(rows(20), rows(20, 10)), "predict_gradient", rows(150_000)
    ),
    "TabularRegressor": lambda: fit(mercer.TabularRegressor(0.04), *wave(2800)),
    "TabularClassifier": lambda: fit(mercer.TabularClassifier(0.01), *classes(40_000, 3)),
    "Nystrom": lambda: fit(Nystrom(RBF(0.1), n_components=1800), rows(2000)),
    "RandomFeatures": lambda: fit(RandomFeatures(RBF(), n_components=8000), rows(5, 500)),
    "PolynomialMap": lambda: method(PolynomialMap(4).fit(rows(5)), "transform", rows(70_000)),
    "spectrum whole": lambda: function(rkhs.spectrum, RBF(), rows(1100)),
    "spectrum leading": lambda: function(rkhs.spectrum, RBF(0.03), rows(8000, 1), n_components=30),
    "spectrum sample": lambda: spectrum_sample,
    "interpolate": lambda: function(rkhs.interpolate, Matern(50), *wave(300, 6000)),
    "information_gain": lambda: function(rkhs.information_gain, RBF(), rows(3000), 0.1),
    "information_gain_curve": lambda: function(rkhs.information_gain_curve, RBF(), rows(3000), 1),
    "greedy_design": lambda: function(rkhs.greedy_design, RBF(), rows(200_000), 20, 0.1),
}
CALLS["confidence_band"] = lambda: function(
    rkhs.confidence_band, RBF(), *wave(20), rows(2_000_000), 0.1, norm_bound=1, noise_scale=0.1
)
CALLS["check_positive_definite"] = lambda: function(rkhs.check_positive_definite, RBF(), rows(900))


def status(key):
    return 1024 * int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(call, budget):
    """The growth of the resident memory at its peak, and what the call asked for if it refused."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before, needed = status("VmRSS") - status("RssFile"), None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            call(budget)
    except MemoryError as error:
        size, unit = re.search(r"needs ([\d.]+) (\w+)", str(error)).groups()
        needed = 1.006 * float(size) * UNITS[unit]  # The message has three digits.
    # A forked process maps the libraries' code again as it runs it, which is no allocation.
    return status("VmHWM") - status("RssFile") - before, needed


def peaks_up_to_enough(name):
    """Each budget that the call asked for in turn, with its peak under that budget."""
    # Otherwise glibc keeps freed blocks of up to 32 MB, which would count in the peak.
    mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
    mallopt(mmap_threshold, 2**18), mallopt(trim_threshold, 2**18)
    call, needed, peaks = CALLS[name](), 1e6, []
    while needed is not None:
        budget = needed
        peak, needed = measure(call, budget)
        peaks.append((budget, peak))
    return peaks


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc and /proc")
@pytest.mark.parametrize("name", CALLS)
def test_the_true_peak_is_within_the_forecast_and_near_it(name):
    """In a new process, since large blocks would fill the holes in an old heap, and stay there."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["mercer", "pytest", "numpy.testing"])
    with ProcessPoolExecutor(1, context) as process:
        peaks = process.submit(peaks_up_to_enough, name).result()
    for budget, peak in peaks:
        assert peak <= budget + UNCOUNTED
    assert budget > 2 * UNCOUNTED  # Otherwise the case is too small to show anything.
    assert peak >= budget / 4  # A forecast also covers iterations that this data does not need.


def test_every_public_call_that_takes_max_memory_is_measured():
    names = {
        re.sub(r"^mercer\.(rkhs\.)?", "", re.sub(r"kernels\.\w+", "Kernel", name))
        for name, member in public_members()
        if callable(member) and "max_memory" in inspect.signature(member).parameters
    }
    assert names == {name.split()[0] for name in CALLS}


@pytest.mark.parametrize("budget", [9e6, 2e7])
def test_threads_do_not_choose_the_solver(budget):
    X, y = wave(3000, 8)
    one, two = (
        KernelRidge(1e-3, kernel=RBF(), max_memory=budget, n_jobs=n).fit(X, y) for n in (1, 2)
    )
    assert (one.summary_.solver, one.summary_.rank) == (two.summary_.solver, two.summary_.rank)
    assert_array_equal(one.dual_coef_, two.dual_coef_)


def test_a_sparse_target_that_would_be_huge_is_refused_at_once():
    y = sparse.eye_array(20_000, 5000, format="csr")
    with pytest.raises(MemoryError, match="Making y dense needs 800 MB"):
        mercer.KernelRidge(max_memory=1e8).fit(rows(20_000), y)
