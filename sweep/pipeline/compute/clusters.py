"""Getting a Dask client: the user's, one for an address, a queue's, or one for local processes."""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from sweep.errors import RunError
from sweep.pipeline.workflow.queue import Queue

# A long factorisation holds the GIL and stops heartbeats. A dead worker is noticed by its connection instead.
_SCHEDULER = {"distributed.scheduler.worker-ttl": None, "distributed.worker.profile.enabled": False}


@dataclass(frozen=True)
class Cluster:
    """tend: to call about once a second; it replaces workers that have gone."""

    client: Any
    tend: Callable[[], None] = lambda: None


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs every lost worker at length. A run reports what matters itself."""
    import dask
    import distributed  # noqa: F401  (it sets its loggers' levels on import)

    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "tornado.application")):
            for name, value in ("handlers", [logging.NullHandler()]), ("propagate", False):
                stack.callback(setattr, logger, name, getattr(logger, name))
                setattr(logger, name, value)
        stack.enter_context(dask.config.set(_SCHEDULER))
        yield


@contextmanager
def at_address(address: str) -> Iterator[Cluster]:
    from distributed import Client

    with _quiet():
        try:
            client = Client(address, set_as_default=False, timeout=10)
        except (OSError, ValueError) as error:
            raise RunError(f"no Dask scheduler answers at {address}: {error}") from None
        with client:
            yield Cluster(client)


@contextmanager
def from_queue(queue: Queue) -> Iterator[Cluster]:
    from distributed import Client

    with (
        _quiet(),
        queue.start() as (cluster, tend),
        Client(cluster, set_as_default=False) as client,
    ):
        yield Cluster(client, tend)


@contextmanager
def local(workers: int, threads: int) -> Iterator[Cluster]:
    """Workers are plain subprocesses. Dask's own would import the user's script again, and edit os.environ."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)}
    environment |= {
        f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL")
    }
    processes: list[subprocess.Popen[str]] = []

    def spawn() -> "subprocess.Popen[str]":
        command = [sys.executable, "-P", "-m", "sweep.pipeline.compute.worker_main", scratch]
        # Its own session keeps Ctrl-C from it; it ends when the pipe closes, however this process does.
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, env=environment, text=True, start_new_session=True
        )

    def direct(process: Any) -> None:
        with suppress(OSError):  # if it has died already, `tend` replaces it
            print(cluster.scheduler_address, file=process.stdin, flush=True)

    def stop(process: Any) -> None:
        process.kill()
        with suppress(OSError):
            process.stdin.close()
        process.wait()

    def tend() -> None:
        for i, process in enumerate(processes):
            if process.poll() is not None:
                if (
                    not cluster.scheduler.workers
                    and not cluster.scheduler.n_tasks
                    and process.returncode > 0
                ):
                    raise RunError(
                        f"a worker could not start (exit status {process.returncode}); its output is above"
                    )
                stop(process)
                processes[i] = spawn()
                direct(processes[i])

    with ExitStack() as stack:
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="sweep-", ignore_cleanup_errors=True)
        )
        stack.callback(lambda: list(map(stop, processes)))
        processes.extend(spawn() for _ in range(workers))  # they import while this process does
        from distributed import Client, LocalCluster

        stack.enter_context(_quiet())
        loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
        scheduler = {"dashboard": False, "allowed_failures": 0}
        cluster = stack.enter_context(
            LocalCluster(n_workers=0, silence_logs=False, scheduler_kwargs=scheduler, **loopback)
        )
        client = stack.enter_context(Client(cluster, set_as_default=False))
        stack.callback(
            lambda: list(map(stop, processes))
        )  # first, so that closing need not wait for their tasks
        for process in processes:
            direct(process)
        yield Cluster(client, tend)
