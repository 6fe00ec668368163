"""The space that a kernel spans: its functions, its spectrum, and what data can tell about it.

`kernel` is whatever `KernelRidge` takes, unless a function says otherwise. `n_jobs`, `max_memory`
and `verbose` mean what they do there.
"""

from mercer._base.band import Band
from mercer.rkhs._confidence import confidence_band, confidence_width
from mercer.rkhs._definiteness import Definiteness, check_positive_definite
from mercer.rkhs._fourier import fourier_norm
from mercer.rkhs._function import Function, interpolate
from mercer.rkhs._information import (
    greedy_design,
    information_gain,
    information_gain_bound,
    information_gain_curve,
    information_gain_estimate,
)
from mercer.rkhs._spectrum import Spectrum, spectrum

__all__ = [
    "Band",
    "Definiteness",
    "Function",
    "Spectrum",
    "check_positive_definite",
    "confidence_band",
    "confidence_width",
    "fourier_norm",
    "greedy_design",
    "information_gain",
    "information_gain_bound",
    "information_gain_curve",
    "information_gain_estimate",
    "interpolate",
    "spectrum",
]
