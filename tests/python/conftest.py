import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data(rng):
    """Training points, targets and new points."""
    X = rng.normal(size=(60, 3))
    return X, np.sin(X).sum(axis=1) + 0.1 * rng.normal(size=60), rng.normal(size=(17, 3))


@pytest.fixture
def run_python():
    """Runs code in a new interpreter, and gives what it printed."""

    def run(code, *, prefix=(), check=True, timeout=200, **environment):
        result = subprocess.run(
            [*prefix, sys.executable, "-c", textwrap.dedent(code)],
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert (result.returncode == 0) == check, result.stderr
        return result.stdout if check else result.stderr

    return run
