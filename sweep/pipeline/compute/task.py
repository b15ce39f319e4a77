"""What runs on a worker."""

import ctypes
import os
import pickle
import platform
import sys
import time
import traceback
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

from sweep import __version__
from sweep.errors import InputError
from sweep.hashing import short_hash
from sweep.model.contract import ContractError
from sweep.model.experiment import Experiment
from sweep.model.identity.describe import trial_draws
from sweep.pipeline.jobs import Failure, Job, Outcome

_LARGE_BLOCK = 32_000_000  # bytes
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # as in glibc's malloc.h
_MOST_SECONDS = 2.0  # that finished cells wait for the rest of their batch


@cache
def build() -> str:
    """What must be the same on a worker: the package's code, and for pickles the Python."""
    package = Path(__file__).parents[2]
    # A wheel holds the bundled workflows' functions too, and a checkout does not.
    files = sorted(set(package.rglob("*.py")) - set(package.glob("workflows/*.py")))
    code = "".join(path.read_text(encoding="utf-8") for path in files)
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return f"sweep {__version__} (build {short_hash(code)[:8]}) on Python {python}"


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    # Freeing one large block raises glibc's thresholds, after which it reuses temporaries' pages.
    np.empty(_LARGE_BLOCK, dtype=np.uint8)
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        # Dask's nanny sets this, which pins them low.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BLOCK)
    return ThreadpoolController()


def compute(experiment: Experiment, jobs: list[Job], threads: int) -> list[Outcome]:
    """Outcomes of the first jobs, at least one. It stops early if they are slow."""
    outcomes, start = [], time.monotonic()
    with _blas().limit(limits=threads):
        for job in jobs:
            outcomes.append(_outcome(experiment, job))
            if time.monotonic() - start > _MOST_SECONDS:
                break
    return outcomes


def _outcome(experiment: Experiment, job: Job) -> Outcome:
    try:
        return experiment.compute(job.sample, job.grid)
    except ContractError:
        raise
    except Exception as error:
        is_bug = not isinstance(error, InputError | MemoryError)
        return Failure.of(error, _traceback(error) if is_bug else "")


def _traceback(error: Exception) -> str:
    """Code that was sent to a worker has lost the name of its file, but its globals have not."""
    report = traceback.TracebackException.from_exception(error)
    for i, (frame, line) in enumerate(traceback.walk_tb(error.__traceback__)):
        if frame.f_code.co_filename.startswith("<") and (file := frame.f_globals.get("__file__")):
            report.stack[i] = traceback.FrameSummary(file, line, frame.f_code.co_name)
    return "".join(report.format())


@lru_cache(maxsize=1)
def _received(payload: bytes) -> Experiment:
    experiment, expected = pickle.loads(payload)
    for features, draws in trial_draws(experiment).items():
        if any(expected[features].get(trial, digest) != digest for trial, digest in draws.items()):
            raise InputError(
                f"a worker, with NumPy {np.__version__}, draws other samples of {features} than "
                "this process; install the same NumPy on both, and use no file that they lack"
            )
    return experiment


def entry(expected: str, payload: bytes = b"", jobs: bytes = b"", threads: int = 1) -> bytes:
    """Every task. payload: the experiment and its trial draws; without it, only a check."""
    if build() != expected:
        raise InputError(
            f"a worker has {build()}, in {sys.executable}, and this process {expected}; "
            "install the same on both"
        )
    outcomes = compute(_received(payload), pickle.loads(jobs), threads) if payload else []
    return pickle.dumps(outcomes, protocol=5)
