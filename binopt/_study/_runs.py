"""Which runs are alive.

A run holds a lock on an empty file beside the study, and the system drops that lock when the
process ends in any way. This needs no clocks that agree, no guess at how long a silence may last,
and no process ids, which mean nothing on another host: only the locks that the study itself needs.
The locks are SQLite's, since those work on every system, and between runs in one process too.
"""

import glob
import sqlite3
from contextlib import suppress
from pathlib import Path

from binopt._study._file import error_code

DIGITS = 12  # hexadecimal, in the number of a run


class RunLock:
    """The lock of run number `run`. To `acquire` it, hold the study's write lock."""

    def __init__(self, study: Path, run: int) -> None:
        self.path = Path(f"{study}-run-{run:0{DIGITS}x}")
        self._connection: sqlite3.Connection | None = None

    def acquire(self) -> bool:
        """Take the lock, or return False if it is held."""
        try:
            # The file is made if it is missing, since "no such file" may be a stale answer on NFS.
            self._connection = sqlite3.connect(self.path, timeout=0, isolation_level=None)
            self._connection.execute("PRAGMA journal_mode = OFF")
            self._connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.DatabaseError as error:
            if self._connection is not None:
                self._connection.close()
                self._connection = None
            if error_code(error) != sqlite3.SQLITE_BUSY:
                raise OSError(f"Cannot lock {self.path}: {error}.") from error
        return self._connection is not None

    def release(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
            with suppress(OSError):  # one that is left is harmless
                self.path.unlink()


def is_dead(study: Path, run: int) -> bool:
    """Tell whether a run has ended, and if so remove its file."""
    lock = RunLock(study, run)
    try:
        return lock.acquire()
    except OSError:
        return False  # another user's, perhaps; in doubt its trials are left alone
    finally:
        lock.release()


def remove_dead_locks(study: Path) -> None:
    for path in study.parent.glob(f"{glob.escape(study.name)}-run-{'[0-9a-f]' * DIGITS}"):
        is_dead(study, int(path.name[-DIGITS:], 16))
