"""The `[cluster]` table. What it leaves out comes from the site's `jobqueue.yaml`."""

import inspect
import signal
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from sweep.errors import InputError
from sweep.model.axes import choice, choose, count, suggestion
from sweep.model.parse import parse

_KINDS = ("slurm", "pbs", "sge", "lsf")


def _bytes(value: Any) -> int:
    from dask.utils import parse_bytes

    try:
        return parse_bytes(value)
    except (TypeError, AttributeError):
        raise ValueError(f'must be an amount such as "2GB", not {value!r}') from None


class Queue(BaseModel):
    """Keys that are not fields go to dask-jobqueue as they are."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    kind: Annotated[str, choice(_KINDS)] = Field(description="`slurm`, `pbs`, `sge` or `lsf`.")
    jobs: Annotated[int, count(1, 10**5)] = Field(
        default=1, description="How many to keep in the queue until the sweep is done."
    )
    cores: Annotated[int, count(1, 10**5)] = Field(description="Of each job.")
    job_memory: Annotated[int, BeforeValidator(_bytes)] = Field(
        alias="memory", description='Of each job, such as `"2GB"`.'
    )
    # SciPy's LAPACK holds the GIL, so threads would take turns.
    processes: Annotated[int, count(1, 10**5)] | None = Field(
        default=None, description="Worker processes in each job."
    )
    security: Any = Field(
        default=True,
        description="`false` lets anyone who reaches the scheduler's port run code as you.",
    )

    @classmethod
    def of(cls, table: object) -> Self:
        if not isinstance(table, Mapping):
            raise InputError("cluster: must be a table, under a heading [cluster]")
        try:
            kind = choose(table.get("kind", ""), _KINDS)
        except ValueError as error:
            reason = error if "kind" in table else "is required"
            raise InputError(f"cluster.kind: {reason}") from None
        classes = _jobqueue_classes(kind)
        known = {"kind", "jobs"}.union(*(inspect.signature(each).parameters for each in classes))
        for key in table:
            if key not in known:
                raise InputError(f"cluster.{key}: unknown key; {suggestion(key, sorted(known))}")
        site = _site(table.get("config_name", kind), "cores", "memory", "processes")
        return parse(cls, site | dict(table), where="cluster.")

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.workers_in_a_job > self.cores:
            raise ValueError(
                f"processes: {self.processes} is more than the job's {self.cores} cores"
            )
        if not (isinstance(self.security, bool) or hasattr(self.security, "get_listen_args")):
            raise ValueError("security: must be true, false or a distributed.Security")
        return self

    @property
    def workers_in_a_job(self) -> int:
        return self.processes or self.cores

    @property
    def workers(self) -> int:
        return self.jobs * self.workers_in_a_job

    @property
    def worker_memory(self) -> float:
        return self.job_memory / self.workers_in_a_job

    def cluster_class(self) -> type:
        return _jobqueue_classes(self.kind)[-1]

    def options(self) -> dict[str, Any]:
        """For the cluster class, with the site's values of those that sweep adds to."""
        given = self.model_extra or {}
        empty: dict[str, Any] = {
            "scheduler_options": {},
            "worker_extra_args": [],
            "job_script_prologue": [],
        }
        site = _site(given.get("config_name", self.kind), *empty, "shared_temp_directory")
        sizes = {"cores": self.cores, "processes": self.workers_in_a_job}
        return empty | site | given | sizes | {"memory": f"{self.job_memory}B"}


def _jobqueue_classes(kind: str) -> list[type]:
    """The classes of dask-jobqueue that take keys, with the kind's cluster last."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        import dask_jobqueue
    except ImportError:
        raise InputError("cluster: needs dask-jobqueue; run `pip install dask-jobqueue`") from None
    if signal.getsignal(signal.SIGINT) is not on_interrupt:  # the import makes Ctrl-C exit with 0
        signal.signal(signal.SIGINT, on_interrupt)
    cluster = getattr(dask_jobqueue, f"{kind.upper()}Cluster")
    return [dask_jobqueue.core.Job, cluster.job_cls, cluster]


def _site(section: str, *keys: str) -> dict[str, Any]:
    import dask

    found = {key: dask.config.get(f"jobqueue.{section}.{key}", None) for key in keys}
    return {key: value for key, value in found.items() if value is not None}
