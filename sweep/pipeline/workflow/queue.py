"""The `[cluster]` table."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from sweep.errors import InputError
from sweep.model.axes import choice, count, suggestion
from sweep.model.parse import parse


def _bytes(value: Any) -> int:
    from dask.utils import parse_bytes

    try:
        return parse_bytes(value)
    except (TypeError, AttributeError):
        raise ValueError(f'must be an amount such as "2GB", not {value!r}') from None


class Queue(BaseModel):
    """Keys that are not fields go to dask-jobqueue as they are."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    kind: Annotated[str, choice(("slurm", "pbs", "sge", "lsf"))] = Field(
        description="`slurm`, `pbs`, `sge` or `lsf`."
    )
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

    @classmethod
    def of(cls, table: Any) -> Self:
        if not isinstance(table, Mapping):
            raise InputError("cluster: must be a table, under a heading [cluster]")
        known = {"kind", "jobs"}.union(*map(_parameters, _takers(table.get("kind"))))
        for key in table:
            if key not in known:
                raise InputError(f"cluster.{key}: unknown key; {suggestion(key, sorted(known))}")
        return parse(cls, table, where="cluster.")

    @property
    def workers(self) -> int:
        return self.jobs * (self.processes or self.cores)

    @property
    def memory(self) -> float:
        """Of each worker process."""
        return self.job_memory / (self.processes or self.cores)

    def cluster_class(self) -> Any:
        return _takers(self.kind)[-1]

    def options(self) -> dict[str, Any]:
        """For the cluster class."""
        sizes = {"cores": self.cores, "processes": self.processes or self.cores}
        return (self.model_extra or {}) | sizes | {"memory": f"{self.job_memory}B"}


def _takers(kind: Any) -> list[Any]:
    """The classes of dask-jobqueue that take keys, with the kind's cluster last."""
    try:
        import dask_jobqueue
    except ImportError:
        raise InputError("cluster: needs dask-jobqueue; run `pip install dask-jobqueue`") from None
    name = f"{str(kind).strip().upper()}Cluster"
    cluster = getattr(
        dask_jobqueue, name, dask_jobqueue.SLURMCluster
    )  # a wrong kind is named later
    return [dask_jobqueue.core.Job, cluster.job_cls, cluster]


def _parameters(taker: Any) -> set[str]:
    return set(inspect.signature(taker).parameters)
