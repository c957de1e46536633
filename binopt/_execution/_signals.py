"""Ctrl-C and SIGTERM, which reach the simulators as well as the run."""

import os
import signal
import subprocess
import threading
from contextlib import suppress
from typing import Self


class CtrlCDetector:
    """Notices a Ctrl-C that this process has ignored.

    On POSIX, a process ignores SIGINT while it waits in `os.system`. An idle child in the same
    process group still gets the signal, and its death is the evidence.
    """

    def __enter__(self) -> Self:
        self._lock, self._child = threading.Lock(), None
        if os.name == "posix" and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            echo, pipe = "while read -r line; do echo; done", subprocess.PIPE
            self._child = subprocess.Popen(echo, shell=True, stdin=pipe, stdout=pipe, bufsize=0)
        return self

    def was_pressed(self) -> bool:
        with self._lock:
            if (child := self._child) is None:
                return False
            assert child.stdin and child.stdout  # noqa: PT018
            with suppress(BrokenPipeError):  # a child with a signal pending cannot answer
                if child.stdin.write(b"\n") and child.stdout.read(1):
                    return False
            return child.wait() == -signal.SIGINT

    def __exit__(self, *_: object) -> None:
        if child := self._child:
            child.kill()
            with self._lock, child:
                self._child = None


class Terminated(BaseException):
    """Raised by SIGTERM while a `SigtermDelay` is on."""


class SigtermDelay:
    """Lets a run clean up before SIGTERM ends the process.

    It is on only while there is something to clean up, since a Python handler must wait for any C
    call under way. It leaves a handler of the user's alone.
    """

    def __enter__(self) -> Self:
        is_main = threading.current_thread() is threading.main_thread()
        self._may_handle = is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        self._pid, self._is_on, self._was_sent = os.getpid(), False, False
        return self

    def turn(self, on: bool) -> None:
        if self._may_handle and on != self._is_on:
            signal.signal(signal.SIGTERM, self._handle if on else signal.SIG_DFL)
            self._is_on = on

    def __exit__(self, *_: object) -> None:
        self.turn(False)
        if self._was_sent:
            signal.raise_signal(signal.SIGTERM)

    def _handle(self, *_: object) -> None:
        self._was_sent = True
        if os.getpid() != self._pid:  # a process that the objective has forked
            self.__exit__()
        raise Terminated
