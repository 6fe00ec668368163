"""The loop of asking for a point and telling its value."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError

from mercer._base.estimator import Versioned
from mercer._gaussian_process import GaussianProcess
from mercer._inputs import frames
from mercer._inputs.arrays import Array, Data, as_columns, as_floats, plain_points, plain_vector
from mercer._inputs.columns import names_of, require_same_columns
from mercer._inputs.parameters import as_choice, as_count, as_finite, as_flag, as_generator
from mercer.bandit import _acquisitions
from mercer.bandit._acquisitions import Belief, Score
from mercer.bandit._domains import Box, Candidates
from mercer.bandit._exclusions import Exclusions
from mercer.kernels import Constant, Kernel, Matern
from mercer.rkhs import confidence_width, information_gain

# Of the values' variance. A function without noise is resolved to about the root of this.
_LEAST_NOISE = 1e-10
# A result within this share of each side settles a pending point, since callers round them.
_ROUNDING = 0.01


class History(NamedTuple):
    """What an `Optimizer` was told, in order: a row of X and an entry of y for each value."""

    X: Array
    y: Array


class Optimizer(Versioned):
    """Chooses where to evaluate a costly function next: `ask` for a point, then `tell` its value.

    It may be pickled at any time, and then goes on as it would have.

    Parameters
    ----------
    bounds : sequence of (low, high), one for each feature
        The box to search. None if there are `candidates`.
    acquisition : {"ucb", "thompson", "ei"}, default="ucb"
        Go where mean + width std is best, where a function drawn from the posterior is best, or
        where the expected improvement is largest.
    candidates : array of shape (n, n_features), default=None
        A finite set to search instead. No row is asked for twice while others are left, unless
        `noise` says that the values are noisy, or one point has had two different values.
    maximize : bool, default=True
        False looks for the least value.
    width : float or "guaranteed", default=2
        For "ucb". "guaranteed" is `rkhs.confidence_width`. It needs `kernel`, `noise`, `norm_bound`
        and `noise_scale`, and then tunes nothing, and takes the prior mean to be zero.
    norm_bound, noise_scale, delta : float
        As in `rkhs.confidence_band`.
    kernel : Kernel, default=None
        Where tuning starts, in the units of x and y. None is a Matern 5/2 with a length scale for
        each feature.
    noise : "auto" or float, default="auto"
        The variance of a value. "auto" learns it, down to 1e-10 of the values' own variance.
    optimize : bool, default=True
        Tune the kernel after each new value. False needs a number for `noise`.
    n_initial : int, default=None
        The values to gather evenly before the model is trusted; None is 2 n_features + 2.
    random_state, n_jobs
        As in `KernelRidge`.
    on_failure : {"raise", "avoid"}, default="raise"
        What `run` does if the function raises an Exception, or gives NaN or infinity. "avoid"
        passes the point to `fail`, and goes on.

    Attributes
    ----------
    x : array of shape (n_features,)
    fun : float
        The best point so far, and its value.
    history : History
    model : GaussianProcess
    pending, failures : array of shape (n, n_features)
    """

    # Older pickles have none of these.
    _pending: tuple[Array, ...] = ()
    _failures: tuple[Array, ...] = ()
    _avoids_failures = False

    def __init__(
        self,
        bounds: Data = None,
        acquisition: str = "ucb",
        *,
        candidates: Data = None,
        maximize: bool = True,
        width: float | str = 2.0,
        norm_bound: float | None = None,
        noise_scale: float | None = None,
        delta: float = 0.05,
        kernel: Kernel | None = None,
        noise: float | str = "auto",
        optimize: bool = True,
        n_initial: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        on_failure: str = "raise",
    ) -> None:
        if (bounds is None) == (candidates is None):
            raise ValueError("pass either bounds or candidates")
        if not isinstance(kernel, Kernel | None):
            raise TypeError(f"kernel must be a kernel from mercer.kernels or None, got {kernel!r}")
        self._random = as_generator(random_state)
        self._domain = (
            Candidates(candidates, self._random) if bounds is None else Box(bounds, self._random)
        )
        self._acquisition = as_choice(
            acquisition, "acquisition", {a: a for a in ("ucb", "thompson", "ei")}
        )
        self._avoids_failures = as_choice(on_failure, "on_failure", {"raise": False, "avoid": True})
        self._names = names_of(candidates)
        self._sign = 1 if as_flag(maximize, "maximize") else -1
        self._kernel, self._n_jobs = copy.deepcopy(kernel), n_jobs
        self._optimize = as_flag(optimize, "optimize")
        learned = isinstance(noise, str) and as_choice(noise, "noise", {"auto": True})
        self._noise = None if learned else as_finite(noise, "noise", least=0)
        if learned and not self._optimize:
            raise ValueError("optimize=False tunes nothing, so noise must be a number")
        self._guarantee: dict[str, float] | None = None
        self._width = 0.0
        if isinstance(width, str) and as_choice(width, "width", {"guaranteed": True}):
            if kernel is None or self._noise is None or norm_bound is None or noise_scale is None:
                raise ValueError(
                    "width='guaranteed' needs kernel, noise, norm_bound and noise_scale"
                )
            self._guarantee = {"norm_bound": norm_bound, "noise_scale": noise_scale, "delta": delta}
            confidence_width(0, self._noise, **self._guarantee)
        else:
            self._width = as_finite(width, "width", least=0)
        features = len(self._domain.sides)
        self._n_initial = (
            2 * features + 2 if n_initial is None else as_count(n_initial, "n_initial")
        )
        self._history = History(np.empty((0, features)), np.empty(0))
        self._model: GaussianProcess | None = None
        # Whatever the settings cannot do is refused now, and not after the costly first values.
        trial = copy.deepcopy(self)
        trial._optimize = False
        point = trial._domain.spread()
        trial.tell(point, 0.0)
        trial._score(trial._belief(())).values(point[None])

    @property
    def history(self) -> History:
        """Copies of the points and the values that were told, in order."""
        return History(self._history.X.copy(), self._history.y.copy())

    @property
    def x(self) -> Array:
        """The point of the best value so far."""
        point: Array = self._history.X[self._ranking()[0]].copy()
        return point

    @property
    def fun(self) -> float:
        """That value. With noise it flatters, and `model` knows better."""
        return float(self._history.y[self._ranking()[0]])

    @property
    def model(self) -> GaussianProcess:
        """The Gaussian process of the history. Looking at it does not change the run."""
        self._ranking()
        return copy.deepcopy(self._current_model())

    @property
    def pending(self) -> Array:
        """The points from `ask(n)` that have neither a value nor a failure yet."""
        return self._stacked(self._pending)

    @property
    def failures(self) -> Array:
        """The points that were passed to `fail`. They are not in the history."""
        return self._stacked(self._failures)

    def ask(self, n: int | None = None) -> Array:
        """The next point to evaluate, or with `n` that many rows, to evaluate side by side.

        Those rows are `pending` until they are told or fail, and later points keep away from them.
        Without `n` nothing is recorded, so until its value is told the next will be much the same.
        """
        if n is None:
            return self._choose(self._pending)
        count, pending = as_count(n, "n"), self._pending
        for _ in range(count):
            pending += (self._choose(pending),)
        self._pending = pending
        return self.pending[-count:]

    def tell(self, x: Data, y: Data) -> None:
        """Add one point and its value, or rows of points and their values; asked for or not.

        NaN and infinity are refused, and the history stays as it was. Pass such a point to `fail`.
        """
        points = self._points(x)
        values = plain_vector(as_columns(_listed(y), "y").ravel(), "y", len(points))
        if np.abs(values).max() > 1e140:
            raise ValueError("y is too large to square; scale it down")
        X, known = self._history
        self._history = History(np.concatenate([X, points]), np.concatenate([known, values]))
        self._settle(points)

    def fail(self, x: Data) -> None:
        """Record one point, or rows of points, where the function gave no value.

        The search then keeps to where the successes are nearer. The model is unchanged.
        """
        points = self._points(x)
        self._failures += tuple(points.copy())
        self._settle(points)

    def run(self, f: Callable[[Array], float], n_calls: int) -> "Optimizer":
        """Ask, evaluate and tell `n_calls` more times. f takes one point, as a 1-D array."""
        cause = None
        for _ in range(as_count(n_calls, "n_calls")):
            x = self.ask()
            try:
                value = f(x.copy())
            except Exception as error:
                if not self._avoids_failures:
                    raise
                value, cause = np.nan, error
            if self._avoids_failures and not np.isfinite(as_floats(_listed(value), "y")).all():
                self.fail(x)
            else:
                self.tell(x, value)
        if not len(self._history.y):
            raise RuntimeError("every call of the function has failed") from cause
        return self

    def __repr__(self) -> str:
        count = len(self._history.y)
        return f"<Optimizer after {count} values" + (
            f": {self.fun:.6g} at {self.x}>" if count else ">"
        )

    def _ranking(self) -> Array:
        if not len(self._history.y):
            raise NotFittedError("no value has been told yet")  # which `hasattr` takes for a no
        return np.argsort(-self._sign * self._history.y, kind="stable")

    def _points(self, x: Data) -> Array:
        width = len(self._domain.sides)
        x = frames.as_row(x)
        require_same_columns(x, self._names, "the candidates")
        given = as_floats(_listed(x), "x")
        points = plain_points(given if given.ndim == 2 else given.reshape(1, -1), "x")
        if points.shape[1] != width:
            raise ValueError(f"x has {points.shape[1]} features, but {width} were expected")
        self._domain.require_inside(points)
        return points

    def _stacked(self, points: Sequence[Array]) -> Array:
        return np.array(points).reshape(-1, len(self._domain.sides))

    def _settle(self, points: Array) -> None:
        for point in points if self._pending else ():
            gaps = np.abs((self.pending - point) / self._domain.sides).max(axis=1)
            if (gaps <= _ROUNDING).any():
                nearest = gaps.argmin()
                self._pending = self._pending[:nearest] + self._pending[nearest + 1 :]

    def _choose(self, pending: tuple[Array, ...]) -> Array:
        X, y = self._history
        sides, unusable = self._domain.sides, self._stacked(pending + self._failures)
        known = np.concatenate([X, unusable])
        tolerance = self._domain.resolution * sides
        excluded = Exclusions(sides, tolerance, known, X, self.failures, self._stacked(pending))
        if len(y) < self._n_initial:
            for _ in range(len(known) + 1):
                if not excluded.is_known(point := self._domain.spread()):
                    break
            return point.copy()
        belief = self._belief(pending + self._failures)
        if self._is_noisy():
            excluded = excluded._replace(known=unusable)
        if pending:
            before = self._belief(self._failures).believer
            excluded = excluded._replace(models=(before, belief.believer))
        leaders = X[self._ranking()[:3]]
        return self._domain.best(self._score(belief), leaders, excluded, self._random).copy()

    def _is_noisy(self) -> bool:
        """A learnt noise is no proof, since it also stands for what the kernel cannot follow."""
        X, y = self._history
        if self._noise is not None:
            return self._guarantee is not None or self._noise > 1e-6 * float(np.var(y))
        return len(np.unique(np.c_[X, y], axis=0)) > len(np.unique(X, axis=0))

    def _belief(self, unvalued: tuple[Array, ...]) -> Belief:
        model = self._model = self._current_model()
        if not unvalued:
            return Belief(model, model)
        points, believer = self._stacked(unvalued), copy.copy(model)
        believer._replace_fit(model._extended(points, model.predict(points), None))
        return Belief(model, believer)

    def _score(self, belief: Belief) -> Score:
        model = belief.model
        if self._acquisition == "thompson":
            return _acquisitions.sampled_function(model, self._sign, self._random)
        if self._acquisition == "ei":
            return _acquisitions.log_expected_improvement(belief, self._sign)
        width = self._width
        if self._guarantee is not None:
            noise = model.noise_ + model.summary_.jitter
            gain = information_gain(model.kernel_, model.X_fit_, noise, n_jobs=self._n_jobs)
            width = confidence_width(gain, noise, **self._guarantee)
        return _acquisitions.upper_bound(belief, self._sign, width)

    def _current_model(self) -> GaussianProcess:
        X, y = self._history
        last = self._model
        if last is not None and len(last.X_fit_) == len(y):
            return last
        variance = float(np.var(y - y[0]))
        if variance < 1e-200:  # such as the far tail of a narrow peak
            y, variance = np.full_like(y, y[0] if abs(y[0]) > 1e-100 else 0), 1.0
        guaranteed = self._guarantee is not None
        model = GaussianProcess(
            self._kernel or self._default_kernel(variance),
            noise=self._noise or 0.0,
            noise_bounds="fixed",
            optimize=self._optimize and not guaranteed,
            center_y=not guaranteed,
            random_state=0,
            n_jobs=self._n_jobs,
        )
        if self._noise is None:
            limits = _LEAST_NOISE * variance, variance
            start = 1e-4 * variance if last is None else last.noise_
            model.set_params(noise=float(np.clip(start, *limits)), noise_bounds=limits)
        # Late points crowd together, and the jitter that they may need is of no consequence here.
        # So `fit`'s warnings are skipped; a filter would hide those of other threads too.
        model._replace_fit(model._tune_and_condition(X, y, None)[0])
        return model

    def _default_kernel(self, variance: float) -> Kernel:
        """From the last tuned one. The limits keep a few points from being explained away."""
        sides = self._domain.sides
        values = [variance, *(0.3 * sides).tolist()]
        if self._model is not None and self._model.summary_.tuning_samples:
            values = list(self._model.kernel_.hyperparameters.values())
        limits = 1e-2 * variance, 1e3 * variance
        scale_limits = {"length_scale": np.outer(sides, [1e-2, 1e1]).tolist()}
        factor = Constant(float(np.clip(values[0], *limits)), bounds={"constant_value": limits})
        return factor * Matern(values[1:], nu=2.5, bounds=scale_limits)


def maximize(
    f: Callable[[Array], float], bounds: Data = None, n_calls: int = 50, **settings: Any
) -> Optimizer:
    """Look for the largest value of f in `n_calls` evaluations. `settings` are `Optimizer`'s.

    The result has `x`, `fun` and `history`, and can `run` on. If the run stops on an exception,
    its `optimizer` attribute holds all that was learned.
    """
    return _run(Optimizer(bounds, maximize=True, **settings), f, n_calls)


def minimize(
    f: Callable[[Array], float], bounds: Data = None, n_calls: int = 50, **settings: Any
) -> Optimizer:
    """As `maximize`, for the least value."""
    return _run(Optimizer(bounds, maximize=False, **settings), f, n_calls)


def _listed(value: Data) -> Data:
    """One number as an array of one."""
    single = np.isscalar(value) or value is None or getattr(value, "shape", None) == ()
    return np.ravel(value) if single else value


def _run(optimizer: Optimizer, f: Callable[[Array], float], n_calls: int) -> Optimizer:
    try:
        return optimizer.run(f, n_calls)
    except BaseException as error:
        error.optimizer = optimizer  # type: ignore[attr-defined]
        raise
