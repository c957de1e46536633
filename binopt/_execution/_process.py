"""One worker process, which can be stopped at any moment with all that it has started."""

import math
import os
import pickle
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import psutil
from loky.backend import get_context

from binopt._execution._task import Outcome, SetupError, Task

GLANCE = 0.2  # seconds between looks at whether a silent process still lives
GRACE = 2.0  # seconds that an idle process gets to flush its files and end


class WorkerLost(Exception):
    """Raised when a worker ends before its evaluation does."""


class WorkerNotStarted(OSError):
    """Raised when a worker does not get as far as a design, which is then not to blame."""


class Worker:
    """Evaluates one design at a time, in a process that is started again whenever it is gone."""

    def __init__(self, task: Task, timeout: float | None, env: dict[str, str]) -> None:
        self._task, self._timeout, self._env = task, timeout, env
        self._child: _Child | None = None
        self.is_called_off = False  # set by another thread, to end the evaluation under way

    def evaluate(self, number: int, x: Any) -> Outcome:
        try:
            if self._child is None:
                self._start()
            return self._exchange(cloudpickle.dumps((number, x)), self._timeout or math.inf)
        except TimeoutError:
            self._kill()
            return Outcome(error=f"Timed out after {self._timeout:g} s.")
        except (EOFError, ConnectionError):
            raise WorkerLost(f"The worker {describe_exit(self._kill())}.") from None
        except BaseException:
            self._kill()
            raise

    def close(self) -> None:
        """Ask an idle process to end; `join` sees to it."""
        if self._child is not None:
            with suppress(ConnectionError):
                self._child.pipe.send_bytes(b"")

    def join(self) -> None:
        if self._child is not None:
            self._child.process.join(GRACE)
            self._kill()

    def _start(self) -> None:
        try:
            self._child = _Child(self._env)
            self._exchange(pickle.dumps(self._task), math.inf)  # no timeout counts the imports
        except (EOFError, ConnectionError):
            raise WorkerNotStarted(
                f"A worker {describe_exit(self._kill())} at its start."
            ) from None
        except OSError as error:
            raise WorkerNotStarted(f"Cannot start a worker: {error}.") from error

    def _exchange(self, request: bytes, timeout: float) -> Any:
        assert self._child is not None
        pipe, deadline = self._child.pipe, time.monotonic() + timeout
        pipe.send_bytes(request)
        while not pipe.poll(min(GLANCE, max(0, deadline - time.monotonic()))):
            # A process forked by the objective keeps the pipe open after the worker's death.
            if self.is_called_off or not (self._child.process.is_alive() or pipe.poll()):
                raise EOFError
            if time.monotonic() >= deadline:
                raise TimeoutError
        if isinstance(answer := pipe.recv(), SetupError):
            raise answer
        return answer

    def _kill(self) -> int | None:
        child, self._child = self._child, None
        return child.kill() if child else None


class _Child:
    def __init__(self, env: dict[str, str]) -> None:
        # Unlike multiprocessing's, loky's processes do not run the user's script again.
        context = get_context("loky")
        self.pipe, their_pipe = context.Pipe()
        self.process = context.Process(target=_serve, args=(their_pipe,), env=env)
        self.process.start()
        their_pipe.close()
        self._handle = psutil.Process(self.process.pid)

    def kill(self) -> int | None:
        """End the process and its offspring, and return its exit code."""
        with suppress(psutil.Error):
            self._handle.suspend()  # or it would go on, and start others
        kill_offspring(self._handle)
        with suppress(psutil.Error):
            self._handle.kill()
        self.process.join()
        self.pipe.close()
        return self.process.exitcode


def kill_offspring(worker: psutil.Process) -> None:
    """Kill a worker's descendants, and the orphans among them, which are known by their session."""
    killed = {worker}
    while True:  # until none has been started in the meantime
        found = set()
        with suppress(psutil.Error):
            found.update(worker.children(recursive=True))
        for pid in psutil.pids() if os.name == "posix" else []:
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) == worker.pid:
                    found.add(psutil.Process(pid))
        if found <= killed:
            return
        for process in found - killed:
            with suppress(psutil.Error):
                process.kill()
        killed |= found


def describe_exit(code: int | None) -> str:
    if code is not None and code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"ended with status {code}"


def _serve(pipe: Connection) -> None:
    """Be a worker: take a task, and then designs until an empty request."""
    if os.name == "posix":
        os.setsid()
        os.set_inheritable(pipe.fileno(), False)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    try:
        _work(pipe, requests)
    except SetupError as error:
        pipe.send(error)
    except ConnectionError:
        threading.Event().wait()  # the parent is gone, and `_listen` ends this process


def _work(pipe: Connection, requests: queue.SimpleQueue[bytes]) -> None:
    task = pickle.loads(requests.get())
    task.load()
    pipe.send(None)
    while request := requests.get():
        outcome = task(*pickle.loads(request))
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()  # a later timeout would lose what is printed
        pipe.send_bytes(cloudpickle.dumps(outcome))


def _listen(pipe: Connection, requests: queue.SimpleQueue[bytes]) -> None:
    """Pass requests on, and when the parent is gone, even by kill -9, leave nothing running."""
    with suppress(EOFError, OSError):
        while True:
            requests.put(pipe.recv_bytes())
    kill_offspring(psutil.Process())
    os._exit(1)
