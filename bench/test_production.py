"""Serving from C++, and fitting rows that no worker could hold."""

import ctypes
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import datasets
import mercer
from comparison import Comparison
from datasets import Array
from harness import Work, megabytes
from mercer import kernels

FILES, ROWS_PER_FILE = 80, 250_000
FILES_IN_PROCESS = 8  # the time is in proportion to the rows, and scaled up
COLUMNS = [f"x{j}" for j in range(8)]


def one_row_at_a_time(probes: str, path: Path) -> Work:
    data = datasets.regression("kin40k")
    model = mercer.KernelRidge(0.01, kernel=kernels.RBF(2)).fit(data.X[:2000], data.y[:2000])
    mercer.save(model, path)
    library, X, out = ctypes.CDLL(probes), np.ascontiguousarray(data.X), np.empty(len(data.X))
    library.load_model(bytes(path))
    rows, results = (ctypes.c_void_p(array.ctypes.data) for array in (X, out))
    run = partial(library.predict_singly, rows, ctypes.c_ssize_t(len(X)), results)
    return Work(run, lambda _: np.abs(out - model.predict(X)).max(), calls=len(X))


def test_one_row_from_cpp(compare: Comparison, probes: str, tmp_path: Path) -> None:
    outcome = compare.measure(partial(one_row_at_a_time, probes, tmp_path / "model"), rounds=3)
    compare.note(
        f"C++ predicts one row from 2,000 centres in {outcome.seconds * 1e6:.2f} µs (floor: 5)."
    )
    assert outcome.answer == 0
    assert outcome.seconds < 5e-6


def synthetic(number: int) -> pd.DataFrame:
    rng = np.random.default_rng(number)
    X = rng.normal(size=(ROWS_PER_FILE, 8))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.1 * rng.normal(size=len(X))
    return pd.DataFrame(X, columns=COLUMNS).assign(y=y)


def ridge(**parameters: Any) -> mercer.KernelRidge:
    return mercer.KernelRidge(
        kernel=kernels.RBF(3),
        approximation="nystrom",
        n_components=500,
        random_state=0,
        **parameters,
    )


def held_out_error(model: mercer.KernelRidge) -> float:
    table = synthetic(FILES)
    errors: Array = model.predict(table[COLUMNS]) - table.y.to_numpy()
    return float(np.sqrt(np.mean(errors**2)))


def on_a_cluster(folder: Path) -> Work:
    import dask.dataframe as dd
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    client = Client(n_workers=2, threads_per_worker=1, memory_limit="1GB", **local)  # type: ignore[no-untyped-call]
    workers = client.run(megabytes, "VmHWM").keys()

    def run() -> mercer.KernelRidge:
        table = dd.read_parquet(folder)
        return mercer.distributed.fit(ridge(), table[COLUMNS], table.y)

    def answer(model: mercer.KernelRidge) -> tuple[float, float]:
        peaks = client.run(megabytes, "VmHWM")
        assert peaks.keys() == workers  # none was restarted
        return held_out_error(model), max(peaks.values())

    return Work(run, answer, close=client.close)


def in_process() -> Work:
    table = pd.concat(map(synthetic, range(FILES_IN_PROCESS)))
    X = pd.DataFrame(np.ascontiguousarray(table[COLUMNS]), columns=COLUMNS, copy=False)
    return Work(partial(ridge(solver="cholesky").fit, X, table.y), held_out_error)


def test_twenty_million_rows_of_parquet(compare: Comparison, tmp_path: Path) -> None:
    for number in range(FILES):
        synthetic(number).to_parquet(tmp_path / f"{number:02}.parquet")
    cluster, alone = compare(
        "Dask, 20 million rows of Parquet, 500 centres",
        partial(on_a_cluster, tmp_path),
        in_process,
        against='mercer, `solver="cholesky"` in one process*',
        floor=0.7,
        tolerance=None,
        peer_factor=FILES / FILES_IN_PROCESS,
    )
    for file in tmp_path.iterdir():
        file.unlink()
    error, peak = cluster.answer
    compare.accuracy(f"RMSE {error:.4f}, {alone.answer:.4f}")
    compare.note(
        f"Two Dask workers of one thread sum {FILES * ROWS_PER_FILE / cluster.seconds:,.0f} rows a "
        f"second. Each is limited to 1 GB, and peaks at {peak:.0f} MB."
    )
    assert error < 1.05 * alone.answer
