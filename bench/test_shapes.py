"""Every main job beside scikit-learn, on shapes of data that no target names."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytest
from sklearn import gaussian_process as sk
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

import mercer
from comparison import Comparison
from datasets import Array
from harness import Work
from mercer import _core, kernels

ALPHA, LEAST_SECONDS = 0.1, 0.05

# The call that is timed, and numbers from its result on which the sides must agree.
Job = tuple[Callable[[], Any], Callable[[Any], Any]]


class Shape(NamedTuple):
    n: int = 2000
    d: int = 8
    dtype: type = np.float64
    targets: int = 1
    kernel: str = "rbf"

    def data(self) -> tuple[Array, Array, Array]:
        rng = np.random.default_rng(0)
        X, Z = rng.normal(size=(2, self.n, self.d)).astype(self.dtype)
        y = np.sin(X @ rng.normal(size=(self.d, self.targets)) * 2 / np.sqrt(self.d))
        y += 0.1 * rng.normal(size=y.shape)
        if self.kernel == "precomputed":
            X, Z = rbf_kernel(X), rbf_kernel(Z, X)
        return X, y.squeeze().astype(self.dtype), Z

    def kernel_from(self, module: Any) -> Any:
        scale = np.sqrt(self.d / 2)  # scikit-learn's default gamma
        if self.kernel == "sum":
            return 2 * module.RBF(scale) * module.Matern(9, nu=0.5) + module.Matern(scale, nu=2.5)
        return "precomputed" if self.kernel == "precomputed" else module.RBF(scale)


def models(shape: Shape, ours: bool) -> dict[str, Any]:
    X, m = shape.data()[0], shape.n // 4
    if ours:
        shared = {"kernel": shape.kernel_from(kernels), "random_state": 0}
        ridge = partial(mercer.KernelRidge, ALPHA, **shared)
        centers = X[np.random.RandomState(0).permutation(shape.n)[:m]]  # as Nystroem draws them
        return {
            "Gram": shared["kernel"],
            "ridge": ridge(),
            "Nystrom": ridge(approximation="nystrom", centers=centers, fit_intercept=True),
            "random features": ridge(approximation="random_features", n_components=m),
            "GP": mercer.GaussianProcess(noise=ALPHA, optimize=False, center_y=False, **shared),
            "SVC": mercer.KernelClassifier(ALPHA, loss="hinge", **shared),
            "SVR": mercer.KernelRegressor(ALPHA, loss="epsilon_insensitive", **shared),
        }
    kernel, gamma = shape.kernel_from(sk.kernels), 1 / shape.d
    name = kernel if shape.kernel == "sum" else shape.kernel
    sizes = {"gamma": gamma, "n_components": m, "random_state": 0}
    return {
        "Gram": kernel if shape.kernel == "sum" else rbf_kernel,
        "ridge": KernelRidge(ALPHA, kernel=name),
        "Nystrom": make_pipeline(Nystroem(**sizes), Ridge(ALPHA)),
        "random features": make_pipeline(RBFSampler(**sizes), Ridge(ALPHA, fit_intercept=False)),
        "GP": sk.GaussianProcessRegressor(kernel, alpha=ALPHA, optimizer=None),
        "SVC": SVC(C=1 / ALPHA, kernel=name, gamma=gamma),
        "SVR": SVR(C=1 / ALPHA, kernel=name, gamma=gamma),
    }


def jobs(shape: Shape, ours: bool) -> dict[str, Job]:
    """Those that scikit-learn has for this shape."""
    (X, y, Z), model = shape.data(), models(shape, ours)
    few = Z[:20]

    def fit(name: str) -> Job:
        return partial(model[name].fit, X, y), lambda fitted: fitted.predict(few)

    found = {"ridge": fit("ridge")}
    found["predict"] = partial(model["ridge"].predict, Z), lambda values: values[:20]
    if shape.kernel != "precomputed":
        if shape.targets == 1:
            found["Gram"] = partial(model["Gram"], X), lambda K: K[:20, :20].copy()
        found["GP and its error"] = (
            lambda: model["GP"].fit(X, y).predict(Z, return_std=True),
            lambda both: np.array(both)[:, :20],
        )
    if shape.kernel == "rbf":
        found["Nystrom"] = fit("Nystrom")
        found["random features"] = fit("random features")[0], lambda _: 0  # the draws differ
    if shape.targets == 1:
        found["SVC"] = partial(model["SVC"].fit, X, y > 0), lambda m: m.decision_function(few)
        found["SVR"] = fit("SVR")
    return found


def every_job(shapes: list[Shape], ours: bool) -> Work:
    # scikit-learn's Nystrom features are ill-conditioned on few columns, and say so.
    warnings.simplefilter("ignore")
    warnings.simplefilter("error" if ours else "ignore", ConvergenceWarning)
    work = {(shape, name): job for shape in shapes for name, job in jobs(shape, ours).items()}
    best = dict.fromkeys(work, np.inf)

    def run() -> dict[tuple[Shape, str], tuple[float, Any]]:
        found = {}
        for key, (call, answer) in work.items():
            enough = time.perf_counter() + LEAST_SECONDS
            while (start := time.perf_counter()) < enough:
                result = call()
                best[key] = min(best[key], time.perf_counter() - start)
            found[key] = best[key], answer(result)
        return found

    return Work(run, dict)


GROUPS = {
    "rows": {f"{n:,} rows": Shape(n) for n in (20, 100, 300, 1000, 2000)},
    "columns": {f"d = {d:,}": Shape(d=d) for d in (1, 3, 100, 1000)},
    "float32": {f"float32, d = {d:,}": Shape(d=d, dtype=np.float32) for d in (8, 1000)},
    "targets": {f"{count:,} targets": Shape(targets=count) for count in (20, 2000)},
    "kernels": {
        "a sum of products": Shape(kernel="sum"),
        "precomputed": Shape(kernel="precomputed"),
    },
    "avx2": {f"both held to AVX2, d = {d:,}": Shape(d=d) for d in (8, 1000)},
    "threads": {"eight threads on two cores": Shape()},
}
ENVIRONMENTS = {
    "avx2": {"MERCER_ISA": "avx2", "OPENBLAS_CORETYPE": "Haswell"},
    "threads": {"OMP_NUM_THREADS": "8", "OPENBLAS_NUM_THREADS": "8"},
}


@pytest.mark.parametrize("group", GROUPS)
def test_shapes(group: str, compare: Comparison) -> None:
    if group == "avx2" and "avx2" not in _core.config()["supported_isas"]:
        pytest.skip("needs AVX2")
    labels = {shape: label for label, shape in GROUPS[group].items()}
    first, second = (partial(every_job, list(labels), ours) for ours in (True, False))
    ours, peer = compare.in_turn(first, second, ENVIRONMENTS.get(group, {}))
    wrong = {}
    for (shape, job), (seconds, answer) in ours.answer.items():
        peer_seconds, expected = peer.answer[shape, job]
        compare.record.ratios.setdefault(labels[shape], {})[job] = peer_seconds / seconds
        # libsvm stops early, Nystroem clips small eigenvalues, and float32 is solved in float32.
        rough = job in ("SVC", "SVR", "Nystrom") or shape.dtype == np.float32
        if (difference := np.max(np.abs(answer - expected))) > (5e-3 if rough else 1e-4):
            wrong[labels[shape], job] = difference
    assert not wrong
