"""A study's SQLite file: its tables, its transactions, and what its errors mean."""

import errno
import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path, PurePath
from typing import Any, TypeVar
from urllib.parse import quote

APPLICATION_ID = int.from_bytes(b"bino")
FORMAT = 2
LOCK_TIMEOUT = 600  # seconds to wait for another process's lock
FIELDS = "trial, design, state, value, outputs, error, broken_rule, info, asked_at, told_at, run"
FORMAT_1_FIELDS = "trial, row, state, value, error, info, asked_at, told_at, run"
NOTES_SCHEMA = [
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL, checksum INTEGER NOT NULL)",
]
LOG_SCHEMA = [
    f"PRAGMA user_version = {FORMAT}",
    """CREATE TABLE log (
        entry INTEGER PRIMARY KEY, trial INTEGER NOT NULL, design TEXT NOT NULL,
        state TEXT NOT NULL, value, outputs TEXT, error TEXT, broken_rule TEXT, info TEXT,
        asked_at REAL, told_at REAL, run INTEGER, checksum INTEGER NOT NULL
    )""",
    f"""CREATE VIEW trials AS SELECT {FIELDS} FROM log
        WHERE entry IN (SELECT max(entry) FROM log GROUP BY trial) ORDER BY trial""",
]

T = TypeVar("T")
_to_json = json.JSONEncoder(default=repr).encode  # damage can turn any field into bytes


class Damaged(Exception):
    """Raised in a transaction that reads what no version of binopt has written."""


class Transaction:
    """The tables of a study, while it is locked."""

    def __init__(self, connection: sqlite3.Connection, version: int = FORMAT) -> None:
        self._connection, self.version = connection, version

    def check_structure(self) -> None:
        (verdict,) = self._connection.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise Damaged(verdict.splitlines()[-1])

    def note(self, name: str, required: bool = True) -> Any:
        """Return a note, or None if it is not `required` and was never written."""
        query = "SELECT name, value, checksum FROM notes WHERE name = ?"
        found = self._connection.execute(query, [name]).fetchone()
        if found and _checksum(found[:2]) == found[2]:
            return json.loads(found[1])
        if found or required:
            raise Damaged(f"its {name} cannot be read")
        return None

    def set_notes(self, notes: dict[str, Any]) -> None:
        pairs = ((name, json.dumps(value)) for name, value in notes.items())
        self._connection.executemany("REPLACE INTO notes VALUES (?, ?, ?)", _with_checksums(pairs))

    def entries(self, start: int) -> list[Sequence[Any]]:
        """Return the log's entries from number `start` on, with the fields of its format."""
        (last,) = self._connection.execute("SELECT coalesce(max(entry), -1) FROM log").fetchone()
        if last + 1 < start:
            raise Damaged("it has lost entries since it was opened")
        fields = FIELDS if self.version == FORMAT else FORMAT_1_FIELDS
        query = f"SELECT entry, {fields}, checksum FROM log WHERE entry >= ? ORDER BY entry"
        records = self._connection.execute(query, [start]).fetchall()
        for expected, record in enumerate(records, start):
            if record[0] != expected or _checksum(record[:-1]) != record[-1]:
                raise Damaged(f"entry {expected} of its log is missing or altered")
        return [record[1:-1] for record in records]

    def append(self, start: int, entries: Iterable[Sequence[Any]]) -> None:
        records = ((number, *fields) for number, fields in enumerate(entries, start))
        self._connection.executemany(
            f"INSERT INTO log VALUES ({'?, ' * 12}?)", _with_checksums(records)
        )

    def rewrite_log(self, entries: Iterable[Sequence[Any]]) -> None:
        """Replace the log of an earlier format by one of this format."""
        for statement in ["DROP VIEW trials", "DROP TABLE log", *LOG_SCHEMA]:
            self._connection.execute(statement)
        self.version = FORMAT
        self.append(0, entries)


class StudyFile:
    """The file at `path`, which is open only during a transaction.

    So it can be pickled, forked and passed between threads, and a network file system checks its
    cached pages at each transaction.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"storage must be the path of a file, not {path!r}.")
        if "://" in str(path) or str(path) == ":memory:":
            raise ValueError(f"storage is the plain path of a file, such as run.db, not {path}.")
        self.name = os.fspath(path)
        self.path = Path(path).expanduser().resolve()  # the objective may change directory

    @property
    def is_blank(self) -> bool:
        """Whether there is no file, or an empty one such as a crash during `create` leaves."""
        return not self.path.exists() or self.path.stat().st_size == 0

    def create(self, notes: dict[str, Any]) -> bool:
        """Start a study, and return False if there is a file already, whatever it holds."""
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"There is no folder {self.path.parent} for the study.")

        def work(connection: sqlite3.Connection) -> bool:
            if not self.is_blank:  # another process was first
                connection.rollback()
                return False
            for statement in NOTES_SCHEMA + LOG_SCHEMA:
                connection.execute(statement)
            Transaction(connection).set_notes(notes)
            return True

        # The journal of a `create` that was cut short makes the file blank again once it is read.
        may_be_new = self.is_blank or Path(f"{self.path}-journal").exists()
        return may_be_new and self._transact(work, "IMMEDIATE", "rwc")

    def read(self, work: Callable[[Transaction], T]) -> T:
        """Return what `work` makes of one consistent view of the file."""
        return self._transact(lambda connection: work(self._checked(connection)), "DEFERRED")

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` as the only writer, perhaps again if it must wait, and sync what it wrote."""
        return self._transact(lambda connection: work(self._checked(connection)), "IMMEDIATE")

    def _checked(self, connection: sqlite3.Connection) -> Transaction:
        if connection.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            raise ValueError(f"{self.name} is not a binopt study.")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise ValueError(
                f"{self.name} is of format {version}, from a newer binopt; this one reads format "
                f"{FORMAT}."
            )
        return Transaction(connection, version)

    def _transact(self, work: Callable[[sqlite3.Connection], T], lock: str, mode: str = "rw") -> T:
        uri = f"{sqlite_uri(self.path)}?mode={mode}"
        for _ in range(LOCK_TIMEOUT):  # in short waits, since Ctrl-C cannot end one
            try:
                connection = sqlite3.connect(uri, timeout=1, isolation_level=None, uri=True)
                with closing(connection), connection:
                    # FULL would not sync the deletion of the journal, which is what commits.
                    connection.execute("PRAGMA synchronous = EXTRA")
                    connection.execute("PRAGMA fullfsync = ON")  # macOS's fsync stops at the drive
                    connection.execute(f"BEGIN {lock}")
                    return work(connection)
            except (sqlite3.DatabaseError, Damaged, UnicodeDecodeError) as error:
                if error_code(error) != sqlite3.SQLITE_BUSY:
                    raise self._explained(error) from error
        raise TimeoutError(f"Another process has kept {self.name} locked for {LOCK_TIMEOUT} s.")

    def _explained(self, error: Exception) -> Exception:
        if not self.path.exists() and error_code(error) == sqlite3.SQLITE_CANTOPEN:
            return FileNotFoundError(f"There is no study {self.name}, or its folder is read-only.")
        match error_code(error):
            case sqlite3.SQLITE_NOTADB:
                return ValueError(f"{self.name} is not a binopt study.")
            case sqlite3.SQLITE_FULL:
                return OSError(errno.ENOSPC, f"Cannot write to {self.name}: the disk is full.")
            case sqlite3.SQLITE_IOERR:
                return OSError(f"Cannot use {self.name}: {error}. Is a quota used up?")
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR | 0:
                return ValueError(f"{self.name} is damaged: {error}.")
        return OSError(f"Cannot use {self.name}: {error}.")


def sqlite_uri(path: PurePath) -> str:
    """Return the URI of a file. SQLite allows no host, so a Windows share is file:////server/…."""
    return "file:///" + quote(os.fsencode(path.as_posix().removeprefix("/")), safe="/:")


def error_code(error: Exception) -> int:
    """Return SQLite's primary result code, or 0 for an error that is not SQLite's own."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _checksum(fields: Sequence[Any]) -> int:
    # SQLite notices a broken tree, but not a changed digit.
    return zlib.crc32(_to_json(fields).encode())


def _with_checksums(records: Iterable[Sequence[Any]]) -> Iterable[Sequence[Any]]:
    return ((*record, _checksum(record)) for record in records)
