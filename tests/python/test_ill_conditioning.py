"""On badly scaled problems, a fit either matches a 100-digit oracle or says that it may not."""

import re
import warnings
from functools import cache, cached_property

import numpy as np
import pytest

import mercer
import oracles
import precise
from mercer import kernels

# The middle of a column, and how far it reaches to either side.
UNITS = {
    "standard": (0, 1),
    "years": (2010, 10),
    "a year of Unix seconds": (1.7e9, 3e7),
    "an hour of Unix seconds": (1.7e9, 2e3),
    "incomes": (1.1e5, 9e4),
    "map metres": (5e6, 2e3),
    "micrometres": (0, 1e-6),
    "flag": (0.5, 0.5),
}
KINDS = ("units", "weights", "condition")
CURE = re.compile("[Rr]aise|[Ss]cale the features|added to the noise")
# Seed 8 is nearly singular away from its points, and 29 has a variance near zero.
QUICK, THOROUGH = [*range(6), 8, 29], range(6, 200)


class Problem:
    """y has a standard deviation of 1. Z holds the training points, and then some new ones."""

    def __init__(self, kind, seed, one_column):
        rng = np.random.default_rng([KINDS.index(kind), seed])
        n, d = rng.choice([14, 22, 30]), 1 if one_column else rng.integers(1, 4)
        names = rng.choice(list(UNITS), d) if kind == "units" else np.full(d, "standard")
        u = np.r_[rng.uniform(-1, 1, (n, d)), rng.uniform(-1.1, 1.1, (6, d))]
        u = np.where(names == "flag", np.sign(u), u)
        middle, reach = np.array([UNITS[name] for name in names], dtype=float).T
        self.Z = middle + reach * u
        self.X, self.n = self.Z[:n], n
        y = u[:n] @ rng.normal(size=d) + rng.choice([0, 1]) * np.sin(3 * u[:n, 0])
        y += rng.choice([0, 0.1]) * rng.normal(size=n)
        self.y = y / y.std()

        scales = list(reach * rng.choice([0.5, 2, 10]))
        choices = [
            kernels.Linear(),
            kernels.Linear() + kernels.Constant(1.0),
            kernels.Polynomial(2),
            kernels.Polynomial(3),
            kernels.RBF(scales),
            kernels.RBF(max(scales)),
            kernels.Matern(scales, nu=2.5),
            kernels.RBF(scales) + kernels.Linear(),
        ]
        self.kernel = choices[rng.integers(len(choices))]
        if one_column:
            self.kernel = kernels.Matern(scales[0], nu=rng.choice([0.5, 1.5, 2.5]))
        exponents = (-18, -10) if kind == "condition" else (-4, 1)
        self.alpha = float(10 ** rng.uniform(*exponents))
        self.weights = np.ones(n)
        if kind == "weights":
            heavy = [rng.random(n), rng.random(n) < 0.15, rng.random(n) < 0.8][rng.integers(3)]
            self.weights = 10 ** (rng.uniform(8, 16) * heavy)
        self.intercept = bool(rng.integers(2))

    @cached_property
    def exact_gram(self):
        return precise.gram(self.kernel, self.Z, self.Z)

    def grams(self, model):
        """The kernel among the training points, from Z to those, and on Z's diagonal."""
        gram = self.exact_gram
        if model.approximation == "random_features":
            features = mercer.RandomFeatures(self.kernel, n_components=30, random_state=0)
            phi = features.fit_transform(self.Z)
            gram = precise.gram(kernels.Linear(), phi, phi)
        return gram[: self.n, : self.n], gram[:, : self.n], gram.diagonal()

    def ridge(self, model, alpha):
        return precise.ridge(*self.grams(model)[:2], self.y, alpha, self.weights, self.intercept)


problem_for = cache(Problem)


def distance(values, expected):
    return np.max(np.abs(values - expected) / np.maximum(1, np.abs(expected)))


# Each of these fits a model, and gives a function that holds it to the oracle.


def ridge(p, method="fit", **route):
    model = mercer.KernelRidge(p.alpha, kernel=p.kernel, fit_intercept=p.intercept, **route)
    values = getattr(model, method)(p.X, p.y, p.weights).predict(p.Z)

    def check():
        assert distance(values, p.ridge(model, p.alpha)) < 1e-3

    return check


def stream(p, **route):
    return ridge(p, "partial_fit", **route)


def cross_validation(p, **route):
    alphas = p.alpha * 10.0 ** np.array([0, 3, 6])
    model = mercer.KernelRidgeCV(
        alphas, kernel=p.kernel, length_scales=[1], fit_intercept=p.intercept, **route
    ).fit(p.X, p.y, p.weights)

    def check():
        assert distance(model.predict(p.Z), p.ridge(model, model.alpha_)) < 1e-3
        if model.approximation != "nystrom":  # which keeps the centre of the row that is left out
            K, errors = p.grams(model)[0], model.cv_errors_.ravel()
            solved = alphas[np.isfinite(errors)]
            least = min(
                precise.leave_one_out_error(K, p.y, a, p.weights, p.intercept) for a in solved
            )
            assert distance(np.sqrt(errors.min()), np.sqrt(least)) < 1e-2

    return check


def process(p, **route):
    model = mercer.GaussianProcess(p.kernel, noise=p.alpha, optimize=False, **route)
    mean, std = model.fit(p.X, p.y, p.weights).predict(p.Z, return_std=True)
    likelihood = model.log_marginal_likelihood()

    def check():
        expected = precise.posterior(*p.grams(model), p.y, p.alpha, p.weights)
        assert distance(mean, expected[0]) < 1e-3
        assert std == pytest.approx(expected[1], rel=1e-2, abs=1e-4)
        assert likelihood == pytest.approx(expected[2], rel=1e-2, abs=1e-2 * p.n)

    return check


def convex_loss(p, loss, **route):
    """Optimal functions need not be unique, so the oracle gives the least objective."""
    settings = {"kernel": p.kernel, "loss": loss, "fit_intercept": p.intercept, **route}
    C, zeros = p.weights / p.alpha, np.zeros(p.n)
    if loss == "hinge":
        y = np.where(np.argsort(np.argsort(p.y)) < p.n / 2, -1.0, 1.0)
        model = mercer.KernelClassifier(alpha=p.alpha, **settings).fit(p.X, y, p.weights)
        values, dual = model.decision_function(p.X), (zeros, (y * C).clip(None, 0), (y * C).clip(0))
    else:
        y = p.y
        model = mercer.KernelRegressor(alpha=p.alpha, delta=0.1, **settings).fit(p.X, y, p.weights)
        values = model.predict(p.X)
        dual = {"huber": (1 / C, -0.1 * C, 0.1 * C), "quantile": (zeros, -C / 2, C / 2)}.get(loss)

    def check():
        if loss == "squared":
            assert distance(model.predict(p.Z), p.ridge(model, p.alpha)) < 1e-2
            return
        least = precise.box_dual(p.grams(model)[0], y, *dual, p.intercept)
        # With a huge C, the last digits of the values would decide the objective.
        nudged = values + np.clip(y - values, -1e-6, 1e-6)
        objective = C @ oracles.losses(model, y, nudged) + model.rkhs_norm_**2 / 2
        assert objective < least * (1 + 1e-3)
        assert model.summary_.objective / p.alpha == pytest.approx(least, rel=1e-3)

    return check


# With every row as a centre, Nystrom's model is the exact one.
NYSTROM = {"approximation": "nystrom"}
RPCHOLESKY = {**NYSTROM, "centers": "rpcholesky", "random_state": 0}
RANDOM = {"approximation": "random_features", "n_components": 30, "random_state": 0}
STATE_SPACE = {"solver": "state_space"}
ROUTES = [
    *((ridge, {"solver": solver}) for solver in ("auto", "cholesky", "cg", "state_space")),
    *((ridge, route) for route in (NYSTROM, RANDOM)),
    *((ridge, {**route, "solver": "cg"}) for route in (RPCHOLESKY, RANDOM)),
    *((stream, route) for route in ({**NYSTROM, "n_components": None}, RANDOM)),
    *((cross_validation, route) for route in ({}, STATE_SPACE, NYSTROM, RANDOM)),
    *((process, route) for route in ({}, {"solver": "cg"}, STATE_SPACE, NYSTROM, RANDOM)),
    *((fit, {"approximation": "vecchia", "n_neighbors": None}) for fit in (ridge, process)),
    *(
        (convex_loss, {"loss": loss, **route})
        for loss in ("squared", "huber", "quantile", "hinge")
        for route in ({}, {"solver": "newton"}, NYSTROM, RANDOM)
    ),
]
NAMES = ["-".join([fit.__name__, *map(str, route.values())]) for fit, route in ROUTES]


@pytest.mark.parametrize("seeds", [QUICK, pytest.param(THOROUGH, marks=pytest.mark.slow)], ids=len)
@pytest.mark.parametrize(("fit", "route"), ROUTES, ids=NAMES)
def test_a_fit_is_right_or_warns(fit, route, seeds):
    silent = 0
    for kind in KINDS:
        for seed in seeds:
            problem = problem_for(kind, seed, route.get("solver") == "state_space")
            own = {name: problem.n if value is None else value for name, value in route.items()}
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    check = fit(problem, **own)
                except (ArithmeticError, ValueError) as error:
                    caught.append(warnings.WarningMessage(error, type(error), "", 0))
            for warning in caught:
                assert CURE.search(str(warning.message)), (kind, seed)
            if not caught:
                silent += 1
                print(kind, seed)  # shown if the check fails
                check()
    # Warning about everything would pass too, and help nobody.
    assert silent >= len(seeds) / 4
