"""Keeping BLAS to one thread, for matrices too small to gain from more."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import scipy.linalg  # noqa: F401, which has a BLAS of its own to be found
from threadpoolctl import ThreadpoolController

_BLAS = ThreadpoolController().select(user_api="blas")
_in_charge = Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Set the limit, unless another thread has: it holds for the whole process."""
    with ExitStack() as undo:
        if _in_charge.acquire(blocking=False):
            undo.callback(_in_charge.release)
            undo.enter_context(_BLAS.limit(limits=1))
        yield
