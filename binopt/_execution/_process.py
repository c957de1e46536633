"""One worker process, which can be stopped at any moment with all that it has started."""

import importlib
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

POLL_SECONDS = 0.2  # between checks that a silent process is alive
EXIT_SECONDS = 2.0  # that a process gets to answer or to end, before it is killed


class WorkerNotStarted(OSError):
    """Raised when a worker does not get as far as a design, which is then not to blame."""


class Worker:
    """Evaluates one design at a time, in a process that is started again whenever it is gone."""

    def __init__(self, task: Task, timeout: float | None, env: dict[str, str]) -> None:
        self._task, self._timeout, self._env = task, timeout, env
        self._child: _Child | None = None
        self.is_cancelled = False  # set by another thread, to end the evaluation under way

    def evaluate(self, number: int, x: Any) -> Outcome:
        try:
            if self._child is None:
                self._start()
            return self._exchange(cloudpickle.dumps((number, x)), self._timeout or math.inf)
        except TimeoutError:
            return self._time_out()
        except (EOFError, ConnectionError):
            return Outcome(error=f"The worker {describe_exit(self._kill())}.", was_cut_short=True)
        except BaseException:
            self._kill()
            raise

    def close(self) -> None:
        """Ask an idle process to end. `join` waits for that, and then kills it."""
        if self._child is not None:
            with suppress(ConnectionError):
                self._child.pipe.send_bytes(b"")

    def join(self) -> None:
        if self._child is not None:
            self._child.process.join(EXIT_SECONDS)
            self._kill()

    def _start(self) -> None:
        try:
            self._child = _Child(self._env)
            self._exchange(pickle.dumps(self._task), math.inf)  # imports are not timed
        except (EOFError, ConnectionError):
            raise WorkerNotStarted(
                f"A worker {describe_exit(self._kill())} at its start."
            ) from None
        except OSError as error:
            raise WorkerNotStarted(f"Cannot start a worker: {error}.") from error

    def _time_out(self) -> Outcome:
        assert self._child is not None
        stderr = ""
        if self._task.is_program:  # the worker then answers with what the program has printed
            kill_descendants(self._child.handle)
            with suppress(TimeoutError, EOFError, ConnectionError):
                stderr = self._receive(EXIT_SECONDS).stderr
        self._kill()
        subject = "The program timed" if self._task.is_program else "Timed"
        return Outcome(error=f"{subject} out after {self._timeout:g} s.", stderr=stderr)

    def _exchange(self, request: bytes, timeout: float) -> Any:
        assert self._child is not None
        self._child.pipe.send_bytes(request)
        return self._receive(timeout)

    def _receive(self, timeout: float) -> Any:
        assert self._child is not None
        pipe, deadline = self._child.pipe, time.monotonic() + timeout
        while not pipe.poll(min(POLL_SECONDS, max(0, deadline - time.monotonic()))):
            # A process forked by the objective keeps the pipe open after the worker's death.
            if self.is_cancelled or not (self._child.process.is_alive() or pipe.poll()):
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
        self.handle = psutil.Process(self.process.pid)

    def kill(self) -> int | None:
        """End the process and its descendants, and return its exit code."""
        with suppress(psutil.Error):
            self.handle.suspend()  # so that it starts no more children
        kill_descendants(self.handle)
        with suppress(psutil.Error):
            self.handle.kill()
        self.process.join()
        self.pipe.close()
        return self.process.exitcode


def kill_descendants(worker: psutil.Process) -> None:
    """Kill a worker's descendants, including the orphans that are still in its session."""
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
    """Run in the worker: receive a task, and then designs until an empty request."""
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
    importlib.import_module("numpy")  # for the designs, before their calls are timed
    pipe.send(None)
    while request := requests.get():
        outcome = task(*pickle.loads(request))
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()  # a later timeout would lose what is printed
        try:
            answer = cloudpickle.dumps(outcome)
        except Exception as error:
            raise SetupError(f"A worker cannot send back what func returned: {error}.") from None
        pipe.send_bytes(answer)


def _listen(pipe: Connection, requests: queue.SimpleQueue[bytes]) -> None:
    """Pass requests on, and when the parent is gone, even by kill -9, leave nothing running."""
    with suppress(EOFError, OSError):
        while True:
            requests.put(pipe.recv_bytes())
    kill_descendants(psutil.Process())
    os._exit(1)
