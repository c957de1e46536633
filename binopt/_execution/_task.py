"""What a worker is given, and what it gives back."""

import errno
import pickle
import signal
import subprocess
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle

STOP_SIGNALS = (1, 2, 9, 15)  # SIGHUP, SIGINT, SIGKILL and SIGTERM; Windows lacks some names
WINDOWS_CTRL_C_STATUS = 0xC000013A


class SetupError(TypeError):
    """Raised when the objective cannot reach a worker, which is no design's fault."""


@dataclass(frozen=True)
class Outcome:
    """What the objective returned, or else why it failed."""

    y: Any = None
    error: str | None = None
    exception: BaseException | None = None  # to raise if this error ends the run
    stderr: str = ""  # the end of a program's standard error
    was_cut_short: bool = False  # by something outside the design, so it is worth another try

    @property
    def reason(self) -> str | None:
        return self.error and f"{self.error}\n{self.stderr}".strip()

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self, exception=self.exception and _portable(self.exception)))


class Task(ABC):
    """How to evaluate a design."""

    is_program = False  # if so, killing the worker's children is enough to end a call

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
        except SystemExit as error:
            if _comes_from_signal_handler(error):
                raise
            reason = f"func called sys.exit({error.code!r})."
            return Outcome(error=reason, exception=RuntimeError(reason))
        except Exception as error:
            # Unlike repr, this keeps the name of a missing file, and a subprocess's status.
            reason = "".join(traceback.format_exception_only(error)).strip()
            return Outcome(error=reason, exception=error, was_cut_short=_is_external(error))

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


def is_stop_status(status: int) -> bool:
    """Tell whether an exit status says that a process, or a shell's child, was told to stop."""
    return (
        -status in STOP_SIGNALS or status - 128 in STOP_SIGNALS or status == WINDOWS_CTRL_C_STATUS
    )


def _is_external(error: Exception) -> bool:
    """Tell whether an error is that of a full disk, or of a subprocess that was told to stop."""
    if isinstance(error, subprocess.CalledProcessError):
        return is_stop_status(error.returncode)
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def _comes_from_signal_handler(error: SystemExit) -> bool:
    handlers = {
        getattr(signal.getsignal(each), "__code__", None) for each in signal.valid_signals()
    }
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


def _portable(exception: BaseException) -> BaseException:
    """Return a copy that is sure to unpickle, with its traceback as a note."""
    try:
        copy = pickle.loads(pickle.dumps(exception))
    except Exception:
        copy = RuntimeError(repr(exception))
    if exception.__traceback__:
        copy.add_note("In the worker:\n" + "".join(traceback.format_tb(exception.__traceback__)))
    return copy
