"""Use torch's threads, generators and devices without changing their global state."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

_OPENMP = ThreadpoolController().select(user_api="openmp")
_GENERATORS_IN_USE = threading.RLock()
_GPU_IN_USE = threading.RLock()


def usable_device(name: str) -> torch.device:
    """Return the device of this name, with its index, or raise if this machine lacks it."""
    try:
        return torch.zeros(1, device=name).device
    except (AssertionError, RuntimeError) as error:
        raise ValueError(
            f'device={name!r} cannot be used here; set it to "cpu". Torch says: {error}'
        ) from error


def gpu_lock(device: torch.device) -> AbstractContextManager[object]:
    """Return a lock for a GPU, where concurrent predictions would only multiply the memory."""
    return nullcontext() if device.type == "cpu" else _GPU_IN_USE


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on the calling thread alone: these networks are too small to gain from more.

    Unlike `torch.set_num_threads`, OpenMP's limit belongs to the thread that sets it.
    """
    torch.get_num_threads()  # a thread's first call resets its limit
    with _OPENMP.limit(limits=1):
        yield


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Seed the generators that initialisation and dropout use, and put them back afterwards.

    A user's module can only draw from the global ones, so a lock serialises the threads.
    """
    seed = int(rng.integers(2**63))
    on_gpu = device.type == "cuda"
    with _GENERATORS_IN_USE, torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.default_generators[device.index].manual_seed(seed)
        yield
