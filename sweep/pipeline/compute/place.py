"""Where the user wants jobs to run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sweep.errors import InputError
from sweep.pipeline.workflow.queue import Queue

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Place:
    """At most one is given. With none, jobs run on this machine's cores."""

    workers: int | None = None
    scheduler: str | None = None
    client: "Client | None" = None
    queue: Queue | None = None

    def __post_init__(self) -> None:
        given = [name for name, value in vars(self).items() if value is not None]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} both say where to compute; give one")
        if self.workers is not None and not (
            hasattr(self.workers, "__index__") and self.workers > 0
        ):
            raise InputError(f"workers: must be a whole number, at least 1, not {self.workers!r}")
        if self.client is not None and not hasattr(self.client, "submit"):
            raise InputError("client: must be a distributed.Client; give an address as scheduler=")

    def or_else(self, queue: Queue | None) -> "Place":
        """A workflow's cluster applies only if nothing else was said."""
        return Place(queue=queue) if self == Place() else self

    @property
    def users_cluster(self) -> bool:
        return bool(self.scheduler or self.client)

    @property
    def is_local(self) -> bool:
        return not (self.users_cluster or self.queue)
