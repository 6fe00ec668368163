"""The C++ layers include one another in one direction only, as docs/architecture.md shows."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "cpp" / "src"
LAYERS = [
    "simd", "runtime", "linalg", "data", "kernels", "evaluate", "features", "functions", "losses",
    "engines", "models", "tuning", "tabular", "io", "api",
]  # fmt: skip


def includes(file):
    return re.findall(r'#include "([\w/.]+)"', file.read_text())


def test_each_layer_includes_only_those_below_it():
    files = list(SOURCE.rglob("*.[ch]pp"))
    assert {file.relative_to(SOURCE).parts[0] for file in files} <= set(LAYERS)
    upward = [
        (str(file.relative_to(SOURCE)), header)
        for file in files
        for header in includes(file)
        if header.split("/")[0]
        not in ["mercer", *LAYERS[: LAYERS.index(file.relative_to(SOURCE).parts[0]) + 1]]
    ]
    assert len(files) > 100
    assert upward == []


def test_the_installed_headers_include_none_that_is_not_installed():
    headers = [h for file in (ROOT / "cpp" / "include").rglob("*.hpp") for h in includes(file)]
    assert headers
    assert [header for header in headers if not header.startswith("mercer/")] == []


def test_no_switch_has_a_default_that_would_hide_a_new_case_from_the_compiler():
    files = [*SOURCE.rglob("*.[ch]pp"), *(ROOT / "python" / "bindings").glob("*.[ch]pp")]
    assert [file.name for file in files if re.search(r"\bdefault:", file.read_text())] == []
