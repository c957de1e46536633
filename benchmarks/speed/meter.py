"""Measuring a cell: its CPU time and peak memory, in a fork of this process. It needs Linux."""

import ctypes
import gc
import os
import re
import resource
import subprocess
import tempfile
import time
import warnings
from contextlib import chdir, contextmanager, suppress
from functools import cache
from math import nan
from multiprocessing import get_context
from pathlib import Path
from statistics import median_low

import psutil
from speed.cells import TINY
from speed.results import Reading

MAX_LAPS = 200
MAX_MEGABYTES = 6000  # above the warm process


@contextmanager
def clock():
    seconds = {}
    wall, cpu = time.perf_counter(), time.process_time()
    yield seconds
    seconds.update(wall=time.perf_counter() - wall, cpu=time.process_time() - cpu)


def resident_megabytes(field, pid="self"):
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0  # a process that has ended has none


def memory_meter():
    """Return a function that gives the peak of resident memory above the present level."""
    ctypes.CDLL(None).malloc_trim(0)  # or freed memory would be used again unseen
    Path("/proc/self/clear_refs").write_text("5")  # forget earlier peaks
    warm = resident_megabytes("VmRSS") - resident_megabytes("RssFile")
    # A fork maps the libraries' code anew as it runs it, which is no memory of its own.
    return lambda: max(0.0, resident_megabytes("VmHWM") - resident_megabytes("RssFile") - warm)


def cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Stopwatch:
    """A job loops over it for its laps, and enters it for the parts of a lap that count."""

    def __init__(self, job, send=lambda message: None, max_laps=MAX_LAPS):
        self.job, self.send, self.max_laps = job, send, max_laps
        self.command_megabytes = 0.0

    def __iter__(self):
        peak, start = memory_meter(), cpu_seconds()
        for lap in range(self.max_laps):
            self.seconds = 0.0
            self.send(("begun", cpu_seconds()))
            yield lap
            self.send(("lap", self.seconds))
            self.send(("megabytes", self.command_megabytes or peak()))
            if lap == 0 and self.job.starts_cold:
                start = cpu_seconds()
            elif cpu_seconds() - start > self.job.box:
                return

    def __enter__(self):
        self.entered = cpu_seconds()

    def __exit__(self, *_):
        self.seconds += cpu_seconds() - self.entered

    def repeat(self, function, *arguments, **options):
        for _ in self:
            with self:
                function(*arguments, **options)

    def skip(self, n_laps):
        """Count laps that were not run, each at the median time of those that were."""
        self.send(("skipped", n_laps))

    def run(self, *command):
        """Time a command, whose memory is that of its whole process."""
        with self:
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            errors = None
            # The peak that the system reports of an ended child is never below its parent's size.
            while errors is None:
                peak = resident_megabytes("VmHWM", process.pid)
                self.command_megabytes = max(self.command_megabytes, peak)
                with suppress(subprocess.TimeoutExpired):
                    errors = process.communicate(timeout=0.02)[1]
        if process.returncode:
            raise RuntimeError(f"{command[:4]} failed: {errors.decode()}")


def measure(job, size):
    """Return the reading of a cell."""
    if job.rehearse:
        _rehearse(job)
    gc.collect()
    gc.freeze()  # the fork's collector need not walk, and so copy, what is loaded by now
    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    log = {"begun": [], "lap": [], "megabytes": [], "skipped": [], "value": []}
    with tempfile.TemporaryDirectory() as folder:
        child = context.Process(target=_run, args=(job, size, folder, Stopwatch(job, sender.send)))
        child.start()
        sender.close()
        ran_out, seconds = _supervise(psutil.Process(child.pid), receiver, log, job.cap)
        child.join()
    if child.exitcode and not ran_out:
        raise RuntimeError(f"{job.cell(size)} failed.")
    if ran_out and len(log["begun"]) > len(log["lap"]):
        log["lap"].append(seconds - log["begun"][-1])
    return _reading(job, log, ran_out)


@cache
def _rehearse(job):
    """Run the job in this process, so that its forks find its imports and kernels loaded."""
    with tempfile.TemporaryDirectory() as folder:
        _run(job, TINY, folder, Stopwatch(job, max_laps=1 + job.starts_cold))


def _run(job, size, folder, watch):
    with chdir(folder), warnings.catch_warnings(action="ignore"):
        if (value := job.function(watch, size)) is not None:
            watch.send(("value", value))


def _supervise(child, receiver, log, cap):
    """Log the child's messages until it ends. If it had to be killed, return why and when."""
    most, checked = resident_megabytes("VmRSS", os.getpid()) + MAX_MEGABYTES, time.monotonic()
    while True:
        if receiver.poll(0.2):
            try:
                kind, number = receiver.recv()
            except EOFError:
                return "", nan
            log[kind].append(number)
        if time.monotonic() - checked < 0.2:
            continue
        checked = time.monotonic()
        with suppress(psutil.NoSuchProcess):
            family = [child, *child.children(recursive=True)]
            seconds = sum(sum(each.cpu_times()[:4]) for each in family)
            megabytes = max(each.memory_info().rss for each in family) / 1e6
            if seconds > cap or megabytes > most:
                for each in family:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
                return "time" if seconds > cap else "memory", seconds


def _reading(job, log, ran_out):
    laps = [1000 * seconds for seconds in log["lap"]]
    first = laps.pop(0) if job.starts_cold and laps else nan
    if not laps:
        ms = nan
    elif job.starts_cold:  # a run, whose rare slow laps are part of its cost
        skipped = sum(log["skipped"])
        ms = (sum(laps) + skipped * median_low(laps)) / (len(laps) + skipped)
    else:
        ms = median_low(laps)
    mb = nan if ran_out else max(log["megabytes"], default=nan)
    return Reading(first, ms / job.designs, mb, (log["value"] or [nan])[0], ran_out)
