"""numba's compiler, with its cache wherever there is a place for one."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numba


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return ``numba.njit(cache=True, **options)``, but one that a read-only install can import.

    numba tries NUMBA_CACHE_DIR, the package's folder and the user's own cache. The folder for
    temporary files is no fourth choice: a cache is code, and other users can write there.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:
            _warn_once()
            return numba.njit(**options)(function)

    return decorate


@cache
def _warn_once() -> None:
    logging.getLogger("binopt").warning(
        "binopt has no folder to keep its compiled code in, so each process compiles it anew. "
        "Set NUMBA_CACHE_DIR to a folder of your own."
    )
