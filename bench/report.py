"""Turns results into the tables and the chart of docs/performance.md."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import distributions, version
from pathlib import Path

from matplotlib.figure import Figure

from mercer import _core
from results import ROOT, Record, Row

PAGE, CHART = ROOT / "docs" / "performance.md", ROOT / "docs" / "images" / "speed.png"
BEGIN, END = "<!-- Written by bench/report.py -->", "<!-- End of what is written -->"
SECTIONS = {
    "Kernel matrices and products": ["test_gram"],
    "Exact fits and predictions": [
        "test_cholesky",
        "test_ridge",
        "test_exact_solvers",
        "test_min_kernel_ridge",
    ],
    "Nystrom and random features": ["test_approximations"],
    "Wide data and single precision": ["test_wide"],
    "Tables": ["test_tabular"],
    "Maps and series": ["test_space_time"],
    "Tuning": ["test_tuning"],
    "Other losses": ["test_losses"],
    "Sparse rows": ["test_sparse"],
    "Spectra and optimisation": ["test_rkhs"],
    "Serving and Dask": ["test_production", "test_cluster"],
    "Ten times the rows": ["test_scaling"],
    "Other shapes of data": ["test_shapes"],
    "The hot loops": ["test_hot_loops"],
}
HEADER = ["job", "mercer", "peer", "its time", "ratio", "floor, goal", "MB, peer's", "serial"]
PEERS = [
    "scikit-learn",
    "numpy",
    "scipy",
    "pykeops",
    "gpytorch",
    "torch",
    "himalaya",
    "celerite2",
    "gpboost",
    "lightgbm",
    "catboost",
]


def duration(seconds: float) -> str:
    unit, name = (1e-6, "µs") if seconds < 1e-3 else (1e-3, "ms") if seconds < 0.1 else (1, "s")
    return f"{rounded(seconds / unit)} {name}"


def rounded(value: float, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):,g}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def is_rival(row: Row) -> bool:
    return not row.peer.startswith("mercer") and not row.peer.endswith(" U")


def cells(row: Row, mark: str) -> list[str]:
    ratio = rounded(row.ratio)
    targets = [rounded(target) for target in (row.floor, row.goal) if target]
    if row.peak_floor:
        ratio += f"; {row.peak_share:.0%} of peak"
        targets.insert(0, f"{row.peak_floor:.0%} of peak")
    if row.below_floor:
        ratio = f"**{ratio}, below its floor**"
    elif row.ratio < 1 and is_rival(row):
        ratio = f"**{ratio}, slower**"
    return [
        row.job + mark,
        duration(row.seconds),
        row.peer,
        duration(row.peer_seconds),
        ratio,
        ", ".join(targets),
        f"{row.megabytes:,.0f} / {row.peer_megabytes:,.0f}",
        "" if row.serial is None else f"{row.serial:.1%}",
        "; ".join(row.accuracy),
    ]


def grid(ratios: dict[str, dict[str, float]]) -> str:
    def cell(ratio: float | None) -> str:
        return "" if ratio is None else f"**{ratio:.2f}**" if ratio < 1 else rounded(ratio, 2)

    jobs = list(dict.fromkeys(job for row in ratios.values() for job in row))
    rows = ([shape, *(cell(row.get(job)) for job in jobs)] for shape, row in ratios.items())
    return table(["times as fast as scikit-learn", *jobs], rows)


def in_section(records: Iterable[Record], modules: list[str]) -> list[Record]:
    own = (record for record in records if record.module in modules)
    return sorted(own, key=lambda record: (modules.index(record.module), record.line))


def marks_of(records: list[Record]) -> dict[str, str]:
    """For each machine; the processor that measured most has none."""
    processors = [
        name for name, _ in Counter(processor_of(r.machine) for r in records).most_common()
    ]
    places = {r.machine: processors.index(processor_of(r.machine)) for r in records}
    return {name: " " + "†" * place if place else "" for name, place in places.items()}


def processor_of(machine: str) -> str:
    return machine.partition(", with ")[0]


def sections(records: list[Record]) -> str:
    marks = marks_of(records)
    # A run of a few benchmarks may have had only some of the peers.
    fullest = {marks[name]: name for name in sorted(marks, key=len)}
    parts = [f"{mark} Measured on {name}.".strip() for mark, name in sorted(fullest.items())]
    for title, modules in SECTIONS.items():
        own = in_section(records, modules)
        rows = [cells(row, marks[record.machine]) for record in own for row in record.rows]
        ratios = {shape + marks[r.machine]: row for r in own for shape, row in r.ratios.items()}
        parts += [
            f"## {title}" if own else "",
            table([*HEADER, "accuracy"], rows) if rows else "",
            grid(ratios) if ratios else "",
            "\n".join(f"- {note}{marks[r.machine]}" for r in own for note in r.notes),
        ]
    return "\n\n".join(filter(None, parts))


@cache
def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    found = re.findall(r"^(?:cpu family|model|model name)\s*: (.*)", cpuinfo, re.MULTILINE)
    family, model, name = found[:3]
    config = _core.config()
    peers = ", ".join(f"{peer} {version(peer)}" for peer in PEERS if any(distributions(name=peer)))
    return (
        f"two cores of {name} (family {family}, model {model}; {config['isa']}), "
        f"with {config['compiler']}, {peers}"
    )


def chart(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(9, 0.9 + 0.24 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        colour = "tab:red" if row.ratio < 1 or row.below_floor else "tab:blue"
        axes.barh(place, row.ratio - 1, left=1, color=colour, height=0.65)
        if row.goal:
            axes.plot(row.goal, place, "k|", markersize=11)
        end = (max(row.ratio, row.goal, 1), place)
        label = f"{rounded(row.ratio, 2)}\N{MULTIPLICATION SIGN} {row.peer}".replace("`", "")
        axes.annotate(label, end, (5, 0), textcoords="offset points", va="center", fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(min([0.5, *(0.8 * row.ratio for row in rows)]), 3000))
    axes.set_xticks([1, 3, 10, 30, 100, 300], ["1", "3", "10", "30", "100", "300"])
    elsewhere = "; †: another processor" if any("†" in row.job for row in rows) else ""
    figure.supxlabel(
        "times as fast as the peer, on two threads "
        f"(|: goal; red: below floor; *: scaled{elsewhere})",
        fontsize=10,
    )
    axes.set_yticks(range(len(rows)), [row.job.replace("`", "") for row in rows], fontsize=8)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def write(records: list[Record]) -> None:
    page = PAGE.read_text()
    before, after = page[: page.index(BEGIN)], page[page.index(END) :]
    PAGE.write_text("\n\n".join([before + BEGIN, sections(records), after]))
    ordered = (record for modules in SECTIONS.values() for record in in_section(records, modules))
    marks = marks_of(records)
    rows = [replace(row, job=row.job + marks[r.machine]) for r in ordered for row in r.rows]
    chart([row for row in rows if is_rival(row)]).savefig(CHART, dpi=100)
