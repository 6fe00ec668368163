"""Draws the manual's pictures, into the folder given or else the current one."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mercer
from mercer import bandit, kernels, plot, rkhs


def noisy_wave() -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 4, 35), rng.uniform(6.5, 10, 25)]
    return x[:, None], np.sin(1.5 * x) + 0.2 * x + 0.2 * rng.normal(size=len(x))


def fit() -> Any:
    X, y = noisy_wave()
    return plot.fit(mercer.GaussianProcess().fit(X, y), X, y, limits=(-1, 11))


def leave_one_out() -> Any:
    model = mercer.KernelRidgeCV(length_scales=[0.125, 0.25, 0.5, 1, 2])
    return plot.leave_one_out(model.fit(*noisy_wave()))


def spectrum() -> Any:
    midpoints = (np.arange(1000)[:, None] + 0.5) / 1000
    return plot.spectrum(rkhs.spectrum(kernels.Matern(0.1, nu=2.5), midpoints, n_components=60))[0]


def gain() -> Any:
    X = np.random.default_rng(0).random((1000, 1))
    choices = {f"Matern {2 * nu:g}/2": kernels.Matern(0.1, nu=nu) for nu in (0.5, 1.5, 2.5)}
    named = {**choices, "RBF": kernels.RBF(0.1)}
    return plot.gain({name: rkhs.information_gain_curve(k, X, 0.01) for name, k in named.items()})


def branin(x: Any) -> float:
    valley = x[1] - 5.1 * (x[0] / (2 * np.pi)) ** 2 + 5 * x[0] / np.pi - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10)


def progress() -> Any:
    result = bandit.minimize(branin, [(-5, 10), (0, 15)], 40, random_state=0)
    return plot.progress(result, optimum=5 / (4 * np.pi))


def importances() -> Any:
    rng = np.random.default_rng(0)
    homes = pd.DataFrame(
        {
            "area": rng.lognormal(4.4, 0.4, 300),
            "district": rng.choice(["north", "south", "harbour"], 300),
            "sold": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 700, 300), unit="D"),
            "floor": rng.choice([0, 1, 2, np.nan], 300),
        }
    )
    price = homes.area * np.where(homes.district == "harbour", 5, 3) + rng.normal(0, 20, 300)
    return plot.importances(mercer.TabularRegressor(random_state=0).fit(homes, price))[0]


def main(folder: Path) -> None:
    for draw in (fit, leave_one_out, spectrum, gain, progress, importances):
        draw().figure.savefig(folder / f"{draw.__name__}.png", dpi=100)


if __name__ == "__main__":
    main(Path(*sys.argv[1:]))
