"""What a worker is given, and what it gives back."""

import pickle
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle


class SetupError(TypeError):
    """Raised when the objective cannot reach a worker, which is no design's fault."""


@dataclass
class Outcome:
    """What the objective returned, or else why it failed."""

    y: Any = None
    error: str | None = None
    exception: BaseException | None = None  # what it raised, if that is why

    def __reduce__(self) -> tuple[Any, ...]:
        exception = None if self.exception is None else _portable(self.exception)
        return Outcome, (self.y, self.error, exception)


class Task(ABC):
    """How to evaluate a design."""

    @abstractmethod
    def __call__(self, number: int, x: Any) -> Outcome:
        """Evaluate the design `x` of trial `number`."""

    def load(self) -> Any:  # noqa: B027
        """Do in a new worker what should not count towards a timeout."""


class FunctionTask(Task):
    """The task of calling `func`, which may be a lambda or a closure on any executor.

    It is pickled only if it leaves the process, and unpickled when it is first called.
    """

    def __init__(self, func: Callable[[Any], Any]) -> None:
        self._func: Callable[[Any], Any] | None = func
        self._pickled: bytes | None = None

    def __call__(self, number: int, x: Any) -> Outcome:
        func = self.load()
        try:
            return Outcome(func(x))
        except Exception as error:
            # Unlike repr, this keeps the name of a missing file, and a subprocess's status.
            reason = "".join(traceback.format_exception_only(error)).strip()
            return Outcome(error=reason, exception=error)

    def load(self) -> Callable[[Any], Any]:
        if self._func is None:
            try:
                self._func = pickle.loads(self._pickled or b"")
            except Exception as error:
                raise SetupError(f"A worker cannot load func: {error!r}") from error
        assert self._func is not None
        return self._func

    def __getstate__(self) -> dict[str, Any]:
        try:
            self._pickled = self._pickled or cloudpickle.dumps(self._func)
        except Exception as error:
            raise SetupError(
                f"func cannot be sent to a worker process: {error}. Make that object inside func, "
                "or pass executor=ThreadPoolExecutor(...) and no timeout."
            ) from error
        return {"_func": None, "_pickled": self._pickled}


def _portable(exception: BaseException) -> BaseException:
    """Return a copy that is sure to unpickle, with its traceback as a note."""
    try:
        copy = pickle.loads(pickle.dumps(exception))
    except Exception:
        copy = RuntimeError(repr(exception))
    if exception.__traceback__:
        copy.add_note("In the worker:\n" + "".join(traceback.format_tb(exception.__traceback__)))
    return copy
