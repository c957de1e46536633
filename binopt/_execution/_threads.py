"""Sharing the cores among jobs, whose libraries would each start a thread for every core."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from loky import cpu_count
from threadpoolctl import ThreadpoolController

# torch follows the first of these, and the others fall back on it.
THREAD_VARIABLES = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
]


def share_of_cores(n_jobs: int) -> int | None:
    """Return how many threads a job may use, or None if it is alone."""
    return None if n_jobs == 1 else max(1, cpu_count() // n_jobs)


def thread_variables(share: int | None) -> dict[str, str]:
    """Return environment variables that limit a process to `share` threads, or to the user's."""
    limit = os.environ.get(THREAD_VARIABLES[0], str(share))
    if share is None or not limit.isdigit():
        return {}
    return {name: os.environ.get(name, limit) for name in THREAD_VARIABLES}


@cache
def loaded_libraries() -> ThreadpoolController:
    """Return the libraries with thread pools. Finding them is slow, and unsafe during an import."""
    return ThreadpoolController()


@contextmanager
def thread_limit(share: int | None) -> Iterator[None]:
    """Lower the threads of the loaded libraries to `share`, unless the user has set a limit.

    The limit of BLAS holds for the process, and those of OpenMP and numba for the calling thread.
    """
    if share is None or THREAD_VARIABLES[0] in os.environ:
        yield
        return

    def is_over(name: str, n_threads: int) -> bool:
        return n_threads > share and f"{name.upper()}_NUM_THREADS" not in os.environ

    with suppress(KeyError, AttributeError):  # torch is not imported, or only partly
        sys.modules["torch"].get_num_threads()  # a thread's first call resets OpenMP's limit
    libraries = loaded_libraries()
    over = [e["filepath"] for e in libraries.info() if is_over(e["internal_api"], e["num_threads"])]
    with libraries.select(filepath=over).limit(limits=share), ExitStack() as undo:
        with suppress(KeyError, AttributeError, ValueError):
            numba = sys.modules["numba"]
            numba.threading_layer()  # raises unless it has threads; counting them would start them
            if is_over("numba", before := numba.get_num_threads()):
                undo.callback(numba.set_num_threads, before)
                numba.set_num_threads(share)
        yield
