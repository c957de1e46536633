"""Telling a forgotten ``return`` from the None that reports a failed design."""

import dis
import functools
import inspect
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal

NoneMeans = Literal["mistake", "failure", "unknown"]


class MissingReturn(TypeError):
    """Raised when the objective gives no values."""


def meaning_of_none(func: Callable[..., Any]) -> NoneMeans:
    """Return what the code of `func` says about a None that it returns.

    It is a mistake if `func` can return nothing else, and a failure if `func` chooses between None
    and a computed value. Otherwise it is unknown.
    """
    while isinstance(func, functools.partial):
        func = func.func
    code = getattr(func if inspect.isroutine(func) else type(func).__call__, "__code__", None)
    gives_none = gives_other = computes = False
    for before, now in pairwise(dis.get_instructions(code) if code else []):
        follows_none = before.opname == "LOAD_CONST" and before.argval is None
        if now.opname == "RETURN_CONST":  # Python 3.12 and 3.13
            gives_none |= now.argval is None
            gives_other |= now.argval is not None
        elif now.opname == "RETURN_VALUE":
            gives_none |= follows_none
            gives_other |= now.is_jump_target or not follows_none
            is_constant = before.opname == "LOAD_CONST" or before.argval in ("nan", "inf")
            computes |= now.is_jump_target or not is_constant
        elif now.opname == "JUMP_FORWARD":  # as in "None if failed else value"
            gives_none |= follows_none
    if not gives_none:
        return "unknown"
    return "failure" if computes else "unknown" if gives_other else "mistake"
