"""Kernel methods on the CPU."""

from importlib.metadata import version as _version

from mercer import bandit, distributed, kernels, plot, rkhs
from mercer._base.runtime import show_config
from mercer._classifier import KernelClassifier
from mercer._classifier_cv import KernelClassifierCV
from mercer._features import Nystrom, PolynomialMap, RandomFeatures
from mercer._gaussian_process import GaussianProcess
from mercer._io.files import load, save
from mercer._min_kernel import min_kernel_ridge
from mercer._ridge import KernelRidge
from mercer._ridge_cv import KernelRidgeCV
from mercer._robust import KernelRegressor
from mercer._tabular import TabularClassifier, TabularRegressor

__version__ = _version("mercer")

__all__ = [
    "GaussianProcess",
    "KernelClassifier",
    "KernelClassifierCV",
    "KernelRegressor",
    "KernelRidge",
    "KernelRidgeCV",
    "Nystrom",
    "PolynomialMap",
    "RandomFeatures",
    "TabularClassifier",
    "TabularRegressor",
    "__version__",
    "bandit",
    "distributed",
    "kernels",
    "load",
    "min_kernel_ridge",
    "plot",
    "rkhs",
    "save",
    "show_config",
]
