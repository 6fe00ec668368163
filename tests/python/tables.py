"""Raw tables that the tabular tests share."""

import numpy as np
import pandas as pd

COLOURS = {"red": 1.0, "green": -1.0, "blue": 0.0, "grün": 2.0}


def shop(n, seed=0):
    """A frame with every kind of column, and its target without the noise."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.uniform(0, 10, n),
            "income": np.exp(3 * rng.normal(size=n)),
            "colour": rng.choice(list(COLOURS), n),
            "member": rng.random(n) < 0.4,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, n), unit="D"),
            "noise": rng.normal(size=n),
            "constant": 7,
            "empty": np.nan,
            "id": [f"row {seed} {i}" for i in range(n)],
        }
    )
    truth = np.sin(frame["size"] / 2) + frame.colour.map(COLOURS) * (1 + frame.member)
    truth += 1.5 * (frame.income > 1) + (frame.day.dt.day_of_week > 4)
    frame.loc[rng.random(n) < 0.05, "noise"] = np.nan
    frame.loc[frame.colour == "blue", "colour"] = None
    return frame, truth.to_numpy(float)


def noisy(truth, spread=0.3):
    return truth + spread * np.random.default_rng(len(truth)).normal(size=len(truth))
