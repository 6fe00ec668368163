"""A band that holds one fixed function of bounded norm, at every point and in every round."""

import math

from mercer._base.band import Band
from mercer._gaussian_process import GaussianProcess
from mercer._inputs.arrays import Data, as_points, plain_vector
from mercer._inputs.parameters import as_finite, as_positive
from mercer.kernels import Kernel
from mercer.rkhs._information import information_gain


def confidence_width(
    gain: float, noise: float, *, norm_bound: float, noise_scale: float, delta: float = 0.05
) -> float:
    """The band's half-width in standard deviations: B + R sqrt(2 (gain + log(1 / delta)) / noise).

    B is `norm_bound` and R is `noise_scale`. `gain` is the information gain of the points so far.
    """
    if as_positive(delta, "delta") >= 1:
        raise ValueError(f"delta must be between 0 and 1, got {delta}")
    surprise = 2 * (as_finite(gain, "gain", least=0) - math.log(delta))
    spread = as_finite(noise_scale, "noise_scale", least=0) / math.sqrt(as_positive(noise, "noise"))
    return as_finite(norm_bound, "norm_bound", least=0) + spread * math.sqrt(surprise)


def confidence_band(
    kernel: Kernel,
    X: Data,
    y: Data,
    Z: Data,
    noise: float,
    *,
    norm_bound: float,
    noise_scale: float,
    delta: float = 0.05,
    n_jobs: int | None = None,
    max_memory: float | None = None,
) -> Band:
    """Bounds on f at the rows of Z, from y = f(X) + errors.

    With a chance of 1 - `delta`, they hold at every point and after every number of rows, even if
    each row was chosen in the light of the earlier ones. That needs |f| <= `norm_bound`, and errors
    that are sub-Gaussian of scale `noise_scale`, such as a normal's standard deviation. `noise` is
    the model's variance, a free choice; `noise_scale` squared is a good one. Fitting it or the
    kernel to y voids the guarantee.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"kernel must be a kernel from mercer.kernels, got {kernel!r}")
    limits = {"norm_bound": norm_bound, "noise_scale": noise_scale, "delta": delta}
    confidence_width(0, noise, **limits)  # refuses bad ones before the fit
    model = GaussianProcess(
        kernel, noise=noise, optimize=False, center_y=False, n_jobs=n_jobs, max_memory=max_memory
    )
    with model._resources() as resources:
        size = 24 * as_points(Z, "X").shape[0]
        resources.require(size, "The band", "Pass fewer rows at a time")
    mean, std = model.fit(X, plain_vector(y, "y")).predict(Z, return_std=True)
    noise += model.summary_.jitter
    del model  # the gain needs a factor as large as the model's
    gain = information_gain(kernel, X, noise, n_jobs=n_jobs, max_memory=max_memory)
    width = confidence_width(gain, noise, **limits)
    std *= width
    lower = mean - std
    mean += std
    return Band(lower, mean)
