"""The three places to evaluate designs: this thread, worker processes, or an executor."""

import multiprocessing
import pickle
import queue
import uuid
from abc import ABC, abstractmethod
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from binopt._execution._process import Worker
from binopt._execution._task import Outcome, SetupError, Task
from binopt._execution._threads import (
    loaded_libraries,
    share_of_cores,
    thread_limit,
    thread_variables,
)

MAX_CRASHES = 2  # of runs on one design, before it counts as a failure


class Pool(ABC):
    """Evaluates designs. A future holds an exception only if the pool itself has failed."""

    is_crash_proof = True  # whether the pool outlives a design that crashes its process
    _own_threads: int | None = None  # the limit for this process while the pool is in use

    @abstractmethod
    def submit(self, number: int, x: Any, n_crashes: int = 0) -> Future[Outcome]:
        """Start on the design of trial `number`, during which `n_crashes` runs have crashed."""

    def check(self) -> None:  # noqa: B027
        """Raise if the calls under way can never finish."""

    def stop(self) -> None:  # noqa: B027
        """End the calls under way, as far as that can be done."""

    def __enter__(self) -> None:
        self._undo = ExitStack()
        if self._own_threads is not None:
            loaded_libraries.cache_clear()
            self._undo.enter_context(thread_limit(self._own_threads))

    def __exit__(self, *_: object) -> None:
        with self._undo:
            self.stop()


def make_pool(task: Task, n_jobs: int, executor: Any, timeout: float | None) -> Pool:
    """Return the simplest pool that can do what is asked."""
    if executor is not None:
        return ExecutorPool(task, n_jobs, executor, timeout)
    if n_jobs > 1 or timeout is not None:
        return ProcessPool(task, n_jobs, timeout)
    return InlinePool(task)


class InlinePool(Pool):
    """The caller's own thread."""

    is_crash_proof = False

    def __init__(self, task: Task) -> None:
        self._task = task

    def submit(self, number: int, x: Any, n_crashes: int = 0) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(_Job(self._task, number, x, n_crashes).evaluate())
        return future


class ProcessPool(Pool):
    """Processes of this machine. A thread watches each, so a slow model delays no timeout."""

    def __init__(self, task: Task, n_jobs: int, timeout: float | None) -> None:
        pickle.dumps(task)  # one that cannot be sent is refused before a trial is started
        self._own_threads = 1 if n_jobs > 1 else None  # the cores are left to the workers
        env = thread_variables(share_of_cores(n_jobs))
        self._workers = [Worker(task, timeout, env) for _ in range(n_jobs)]
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(n_jobs, thread_name_prefix="binopt-worker")

    def submit(self, number: int, x: Any, n_crashes: int = 0) -> Future[Outcome]:
        return self._threads.submit(self._evaluate, number, x)

    def stop(self) -> None:
        for worker in self._workers:
            worker.is_cancelled = True
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()
        for worker in self._workers:
            worker.join()

    def _evaluate(self, number: int, x: Any) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.evaluate(number, x)
        finally:
            self._idle.put(worker)


class ExecutorPool(Pool):
    """The user's executor, which is left running."""

    def __init__(self, task: Task, n_jobs: int, executor: Any, timeout: float | None) -> None:
        if hasattr(executor, "get_executor"):  # a Dask client, whose own futures are another kind
            executor = executor.get_executor()
        if not hasattr(executor, "submit") or isinstance(executor, type):
            raise TypeError(f"executor must be a concurrent.futures executor, not {executor!r}.")
        self._executor: Executor = executor
        self._task, self._timeout = task, timeout
        # A closed Dask client never resolves its futures, and its executor has no public status.
        self._dask_client = getattr(executor, "_client", None)
        self.is_crash_proof = timeout is not None or self._dask_client is not None
        # The workers of any other kind may have machines of their own.
        is_local = isinstance(executor, ThreadPoolExecutor | ProcessPoolExecutor)
        self._own_threads = share_of_cores(n_jobs) if is_local else None
        self._futures: list[Future[Outcome]] = []

    def submit(self, number: int, x: Any, n_crashes: int = 0) -> Future[Outcome]:
        # The token keeps Dask from answering a repeated call from its cache.
        job = _Job(self._task, number, x, n_crashes, self._timeout, self._own_threads)
        try:
            future = self._executor.submit(job.evaluate, uuid.uuid4().hex)
        except Exception:
            self.check()  # a closed Dask client raises an error of its own kind
            raise
        self._futures = [*(each for each in self._futures if not each.done()), future]
        return future

    def check(self) -> None:
        if self._is_closed:
            raise BrokenExecutor("The Dask client has been closed.")

    def stop(self) -> None:
        for future in [] if self._is_closed else self._futures:
            future.cancel()

    @property
    def _is_closed(self) -> bool:
        return getattr(self._dask_client, "status", None) in ("closing", "closed")


@dataclass
class _Job:
    task: Task
    number: int
    x: Any
    n_crashes: int = 0
    timeout: float | None = None
    n_threads: int | None = None

    def evaluate(self, token: str = "") -> Outcome:
        if self.timeout is not None:  # no executor can stop a call, but a process can be killed
            return self._in_new_process()
        if self.n_crashes:  # a new process shows safely whether this design is the cause
            try:
                if (outcome := self._in_new_process()).exception is None:
                    return outcome
            except SetupError:
                pass  # like an exception above, this may only mean that func needs this process
            if self.n_crashes >= MAX_CRASHES:
                return Outcome(error=f"{self.n_crashes} runs have crashed on this design.")
        self.task.load()  # imports its libraries, so that their threads can be limited
        with thread_limit(self.n_threads):
            return self.task(self.number, self.x)

    def _in_new_process(self) -> Outcome:
        # Dask's workers are daemons, which may not have children; ours cannot become orphans.
        multiprocessing.current_process().daemon = False
        worker = Worker(self.task, self.timeout, thread_variables(self.n_threads))
        try:
            return worker.evaluate(self.number, self.x)
        finally:
            worker.close()
            worker.join()
