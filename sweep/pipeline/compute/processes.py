"""The worker processes of a cluster on this machine."""

import os
import subprocess
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from sweep.errors import RunError

if TYPE_CHECKING:
    from distributed import Scheduler


class Processes:
    """Dask's own would import the user's script again, and edit os.environ."""

    def __init__(self, count: int, threads: int, scratch: str) -> None:
        self._command = [sys.executable, "-P", "-m", "sweep.pipeline.compute.worker_main", scratch]
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(path or "." for path in sys.path),
            **{f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL")},
        }
        self._scheduler: Scheduler | None = None
        self._processes = [self._start() for _ in range(count)]

    def _start(self) -> subprocess.Popen[str]:
        # Its own session keeps Ctrl-C from it. It ends when the pipe closes, however we end.
        return subprocess.Popen(
            self._command,
            env=self._environment,
            start_new_session=True,
            stdin=subprocess.PIPE,
            text=True,
        )

    def join(self, scheduler: "Scheduler") -> None:
        self._scheduler = scheduler
        for process in self._processes:
            self._send_address(process)

    def _send_address(self, process: subprocess.Popen[str]) -> None:
        assert self._scheduler
        with suppress(OSError):  # if it has died already, it will be replaced
            print(self._scheduler.address, file=process.stdin, flush=True)

    def replace_ended(self) -> str:
        scheduler = self._scheduler
        assert scheduler
        for i, process in enumerate(self._processes):
            if process.poll() is None:
                continue
            if process.returncode > 0 and not scheduler.workers and not scheduler.n_tasks:
                raise RunError(
                    f"a worker could not start (exit status {process.returncode}); "
                    "its output is above"
                )
            _stop(process)
            self._processes[i] = self._start()
            self._send_address(self._processes[i])
        return ""

    def close(self) -> None:
        for process in self._processes:
            _stop(process)


def _stop(process: subprocess.Popen[str]) -> None:
    assert process.stdin
    process.kill()
    with suppress(OSError):
        process.stdin.close()
    process.wait()
