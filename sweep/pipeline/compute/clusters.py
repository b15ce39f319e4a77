"""Getting a Dask client: for an address, for a queue's jobs, or for local processes."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.errors import InputError, RunError
from sweep.pipeline.compute import keys
from sweep.pipeline.compute.processes import Processes
from sweep.pipeline.workflow.queue import Queue

if TYPE_CHECKING:
    from distributed import Client

_SCHEDULER: dict[str, Any] = {
    # A long factorisation holds the GIL and stops heartbeats. A dead worker's connection shows it.
    "distributed.scheduler.worker-ttl": None,
    # Their web pages ask for no key.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.profile.enabled": False,
}
# Dask gives each of these a handler of its own.
_LOGGERS = ("distributed", "distributed.client", "distributed.gc", "tornado.application")
_NO_DASHBOARD = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
_WORKER_FLAGS = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
_OWN_RETRIES = {"allowed_failures": 0}  # the tasks of a dead worker come back at once


@dataclass(frozen=True)
class Cluster:
    """A Dask client, and the upkeep of its workers.

    replace_lost_workers: to call about once a second. It says what workers are waited for.
    """

    client: "Client"
    replace_lost_workers: Callable[[], str] = lambda: ""


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs every lost worker at length. A run reports what matters itself."""
    import dask
    import distributed  # noqa: F401  (it sets its loggers' levels on import)

    with ExitStack() as stack:
        for logger in map(logging.getLogger, _LOGGERS):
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

    from sweep.pipeline.compute.queue_jobs import QueueJobs

    options = queue.options()
    with _quiet(), _shared_folder(options.pop("shared_temp_directory", None)) as folder:
        if queue.security is True:
            keys.write_keys(folder)
        security = keys.security(folder) if queue.security is True else queue.security or None
        options["scheduler_options"] = _NO_DASHBOARD | _OWN_RETRIES | options["scheduler_options"]
        options["worker_extra_args"] = [*_WORKER_FLAGS, *options["worker_extra_args"]]
        try:
            cluster = queue.cluster_class()(
                **options, security=security, shared_temp_directory=str(folder)
            )
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cluster: {error}") from None
        with (
            cluster,
            Client(cluster, set_as_default=False) as client,
            closing(QueueJobs(cluster, queue.jobs, folder)) as jobs,
        ):
            yield Cluster(client, jobs.replace_ended)


def _shared_folder(parent: str | None) -> AbstractContextManager[Path]:
    """For the keys and the jobs' notes; by default in the working folder, which jobs start in."""
    parent = os.path.expandvars(Path(parent or ".").expanduser())
    if not os.access(parent, os.W_OK):
        raise InputError(
            f"cluster.shared_temp_directory: cannot write to {Path(parent).absolute()}; "
            "name a folder that the jobs can reach too"
        )
    return keys.private_folder(parent)


@contextmanager
def local(workers: int, threads: int) -> Iterator[Cluster]:
    with (
        keys.private_folder() as folder,
        closing(Processes(workers, threads, str(folder))) as processes,  # they import while we do
    ):
        from distributed import Client, LocalCluster

        keys.write_keys(folder)  # the other users of a machine share its loopback
        with (
            _quiet(),
            LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                protocol="tls://",
                security=keys.security(folder),
                dashboard_address=_NO_DASHBOARD["dashboard_address"],
                scheduler_kwargs={"dashboard": False} | _OWN_RETRIES,
                silence_logs=False,
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
            closing(processes),  # first, so that the others need not wait for running tasks
        ):
            processes.join(cluster.scheduler)
            yield Cluster(client, processes.replace_ended)
