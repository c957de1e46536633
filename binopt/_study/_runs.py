"""Which runs are alive.

A run holds a lock on an empty file beside the study, and the system releases that lock however
the process ends. This needs no synchronised clocks, no heartbeat, and no process ids, which mean
nothing on another host.
"""

import glob
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from weakref import WeakSet

DIGITS = 12  # hexadecimal, in the number of a run
_locked_files: WeakSet[BinaryIO] = WeakSet()

if sys.platform == "win32":
    import msvcrt

    def _lock(file: BinaryIO) -> None:
        file.seek(2**30)  # Windows bars reading a locked range, so keep it away from any copy
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(file: BinaryIO) -> None:
        # A POSIX lock would be lost as soon as the objective opened and closed this file.
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _close_inherited_files() -> None:
        """Keep a forked child that outlives its run from holding the lock."""
        for file in _locked_files:
            file.close()

    os.register_at_fork(after_in_child=_close_inherited_files)


class RunLock:
    """The lock of run number `run`. To `acquire` it, hold the study's write lock."""

    def __init__(self, study: Path, run: int) -> None:
        self.path = Path(f"{study}-run-{run:0{DIGITS}x}")
        self._file: BinaryIO | None = None

    def acquire(self) -> bool:
        """Take the lock, or return False if it is held."""
        # The file is made if it is missing, since "no such file" may be a stale answer on NFS.
        file = self.path.open("ab", buffering=0)
        try:
            _lock(file)
        except OSError as error:
            file.close()
            if isinstance(error, BlockingIOError | PermissionError):
                return False
            raise OSError(f"Cannot lock {self.path}: {error}.") from error
        self._file = file
        _locked_files.add(file)
        return True

    def release(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()
            with suppress(OSError):  # one that is left is harmless
                self.path.unlink()


def is_dead(study: Path, run: int) -> bool:
    """Tell whether a run has ended, and if so remove its file."""
    lock = RunLock(study, run)
    try:
        return lock.acquire()
    except OSError:
        return False  # perhaps another user's file; in doubt its trials are left alone
    finally:
        lock.release()


def remove_dead_locks(study: Path) -> None:
    for path in study.parent.glob(f"{glob.escape(study.name)}-run-{'[0-9a-f]' * DIGITS}"):
        is_dead(study, int(path.name[-DIGITS:], 16))
