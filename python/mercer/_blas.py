"""Keeps OpenBLAS's threads off the cores while SciPy's optimiser and the core take turns.

They spin for a tenth of a second after each of the optimiser's tiny solves, which on two cores
made tuning a third slower.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# The limit is the whole process's, so the first to come sets it and the last to leave lifts it.
_lock, _limit, _users = threading.Lock(), ExitStack(), 0


@cache
def _pools() -> Any:
    # Limiting a BLAS that runs on OpenMP would limit the core too.
    return ThreadpoolController().select(threading_layer="pthreads")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_pools().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
