"""Runs the two sides of each job in turn, and prints the table."""

import ctypes
import os
import subprocess
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from harness import Outcome, Side, Work

ROOT = Path(__file__).parent.parent
ROWS: list[str] = []
NOTES: list[str] = []


class Comparison:
    def __init__(self, benchmark: Any) -> None:
        self._benchmark = benchmark
        self.missed: list[str] = []

    def __call__(
        self,
        job: str,
        ours: Callable[[], Work],
        peer: Callable[[], Work],
        *,
        floor: float = 0,
        goal: float = 0,
        tolerance: float | None,
        environment: dict[str, str] | None = None,
        peer_factor: float = 1,
    ) -> tuple[Outcome, Outcome]:
        """Best of three each. Fails below the floor, or if the answers differ by `tolerance`.

        `peer_factor` scales the time of a peer that can only do a smaller job.
        """
        with (
            closing(Side(ours, environment or {})) as first,
            closing(Side(peer, environment or {})) as second,
        ):

            def peers_turn() -> None:
                second.prepare()
                second.run()
                second.collect()
                first.prepare()

            self._benchmark.pedantic(first.run, setup=peers_turn, teardown=first.collect, rounds=3)
        a, b = first.outcome, second.outcome
        b.times = [seconds * peer_factor for seconds in b.times]
        ratio = b.seconds / a.seconds
        difference = np.nan if tolerance is None else float(np.max(np.abs(a.answer - b.answer)))
        self._benchmark.extra_info.update(
            ratio=ratio, peer_seconds=b.seconds, megabytes=a.megabytes, difference=difference
        )
        ROWS.append(
            f"| {job} | {a.seconds:.3g} s | {b.seconds:.3g} s | {ratio:.3g}x "
            f"| {f'{floor:.3g}x, {goal:.3g}x' if goal else ''} "
            f"| {a.megabytes:.0f} | {b.megabytes:.0f} "
            f"| {'' if tolerance is None else f'{difference:.0e}'} |"
        )
        assert tolerance is None or difference <= tolerance
        if ratio < floor:
            self.missed.append(f"{job}: {ratio:.3g}x is below the floor of {floor:.3g}x")
        return a, b

    def alone(self, work: Callable[[], Work]) -> Any:
        """The answer of work that does its own timing."""
        return self.measure(work).answer

    def measure(self, work: Callable[[], Work], rounds: int = 1) -> Outcome:
        """With no peer."""
        with closing(Side(work, {})) as side:
            self._benchmark.pedantic(
                side.run, setup=side.prepare, teardown=side.collect, rounds=rounds
            )
        return side.outcome

    def note(self, text: str) -> None:
        NOTES.append(text)


@pytest.fixture
def compare(benchmark: Any) -> Iterator[Comparison]:
    if "MERCER_DATA" not in os.environ:
        pytest.skip("set MERCER_DATA to the folder of data sets; see docs/performance.md")
    comparison = Comparison(benchmark)
    yield comparison
    assert not comparison.missed  # only now, so that a slow job still reports its accuracy


@pytest.fixture(scope="session")
def probes() -> str:
    """The path of the library that bench/cpp builds."""
    build = ROOT / "build" / "bench"
    eigen = f"-DCMAKE_PREFIX_PATH={sysconfig.get_path('purelib')}"
    configure = ["cmake", "-S", str(ROOT), "-B", str(build), "-GNinja", "-DMERCER_BUILD_BENCH=ON"]
    subprocess.run([*configure, eigen], check=True)
    subprocess.run(["cmake", "--build", str(build)], check=True)
    return str(build / "bench" / "cpp" / "mercer_probes.so")


@pytest.fixture(scope="session")
def peak_flops(probes: str) -> float:
    """Of two cores."""
    measure = ctypes.CDLL(probes).peak_flops_per_core
    measure.restype = ctypes.c_double
    return 2 * float(measure())


def pytest_terminal_summary(terminalreporter: Any) -> None:
    if ROWS or NOTES:
        header = "| job | mercer | peer | ratio | floor, goal | MB | peer's MB | difference |"
        terminalreporter.write_line("\n".join([header, "|---" * 8 + "|", *ROWS, "", *NOTES]))
