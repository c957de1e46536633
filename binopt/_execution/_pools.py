"""The three kinds of place to evaluate designs, behind one interface."""

import multiprocessing
import pickle
import queue
import uuid
from abc import ABC, abstractmethod
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from binopt._execution._process import Worker
from binopt._execution._task import Outcome, Task
from binopt._execution._threads import (
    loaded_libraries,
    share_of_cores,
    thread_limit,
    thread_variables,
)


class Pool(ABC):
    """Evaluates designs. A future that holds an exception stands for a lost worker."""

    _own_threads: int | None = None  # that this process keeps to while the pool is at work

    @abstractmethod
    def submit(self, number: int, x: Any) -> Future[Outcome]:
        """Start on the design of trial `number`."""

    def stop(self) -> None:  # noqa: B027
        """End whatever is under way, as far as that can be done."""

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

    def __init__(self, task: Task) -> None:
        self._task = task

    def submit(self, number: int, x: Any) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(self._task(number, x))
        return future


class ProcessPool(Pool):
    """Processes of this machine. A thread watches each, so a slow model delays no timeout."""

    def __init__(self, task: Task, n_jobs: int, timeout: float | None) -> None:
        pickle.dumps(task)  # one that cannot be sent is refused before a trial is started
        self._own_threads = 1 if n_jobs > 1 else None  # the cores are the workers'
        env = thread_variables(share_of_cores(n_jobs))
        self._workers = [Worker(task, timeout, env) for _ in range(n_jobs)]
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(n_jobs, thread_name_prefix="binopt-worker")

    def submit(self, number: int, x: Any) -> Future[Outcome]:
        return self._threads.submit(self._evaluate, number, x)

    def stop(self) -> None:
        for worker in self._workers:
            worker.is_called_off = True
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
        # The workers of any other kind may have machines of their own.
        is_local = isinstance(executor, ThreadPoolExecutor | ProcessPoolExecutor)
        self._own_threads = share_of_cores(n_jobs) if is_local else None
        self._futures: list[Future[Outcome]] = []

    def submit(self, number: int, x: Any) -> Future[Outcome]:
        # Dask would answer a call that it has seen before from memory, and looks into lists.
        job = _Job(self._task, number, x, self._timeout, self._own_threads)
        future = self._executor.submit(_evaluate, job, uuid.uuid4().hex)
        self._futures = [*(each for each in self._futures if not each.done()), future]
        return future

    def stop(self) -> None:
        for future in self._futures:
            future.cancel()


class _Job:
    def __init__(
        self, task: Task, number: int, x: Any, timeout: float | None, n_threads: int | None
    ) -> None:
        self.task, self.number, self.x = task, number, x
        self.timeout, self.n_threads = timeout, n_threads


def _evaluate(job: _Job, token: str) -> Outcome:
    if job.timeout is None:
        job.task.load()  # and with it, its libraries
        with thread_limit(job.n_threads):
            return job.task(job.number, job.x)
    # No executor can stop a call, so the call is made in a process that can be killed. Dask's
    # workers are daemons, which may have no children for fear of orphans; ours end with a parent.
    multiprocessing.current_process().daemon = False
    worker = Worker(job.task, job.timeout, thread_variables(job.n_threads))
    try:
        return worker.evaluate(job.number, job.x)
    finally:
        worker.close()
        worker.join()
