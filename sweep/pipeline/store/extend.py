"""Making a store fit a workflow: refuse what would mix numbers, and add new axis values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sweep.cells import Array, Status
from sweep.errors import InputError
from sweep.model.base import Coordinate, Variable
from sweep.model.experiment import Experiment
from sweep.model.identity import compare, format_1
from sweep.model.identity.metadata import Metadata
from sweep.model.restore import coordinates_of
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.store.status import tally
from sweep.pipeline.store.union import Union, require_room_for_users_arrays


@dataclass(frozen=True)
class Extension:
    """A workflow joined to what a store holds, if there is one.

    experiment: with an axis for each setting that either lists. metadata: of the two together.
    rebuilds: whether that takes a new generation of the store.
    """

    old: Store | None
    experiment: Experiment
    metadata: Metadata
    rebuilds: bool

    @classmethod
    def of(cls, old: Store | None, experiment: Experiment, wanted: Metadata) -> Self:
        if old is None:
            return cls(None, experiment, wanted.on_axes_of(experiment), True)
        _require_current(old)
        stored = old.metadata = compare.with_defaults(old.metadata, type(experiment.model))
        _refuse(old, list(compare.setting_changes(stored, wanted)), ", list both values")
        experiment = compare.aligned(experiment, wanted, stored)
        _refuse(old, list(variable_changes(old.declared(), experiment.variables)))
        changed = compare.code_changes(stored, wanted, experiment.model)
        for owner, changes in changed.items():
            if _has_numbers(old, owner):
                _refuse(old, changes)
        metadata = compare.joined(stored, wanted.on_axes_of(experiment), replaced=changed)
        require_room_for_users_arrays(old, metadata)
        grows = metadata.store_axes != stored.store_axes
        rebuilds = grows or bool(changed) or old.record.is_format_1
        return cls(old, experiment, metadata, rebuilds)

    def asking(self, counts: Array | None) -> Self:
        """Note how many seeds each row is to have; None for all. Only unequal ones need a note."""
        metadata = self.metadata
        if counts is None and not metadata.seeds_asked:
            return self
        if self.old and not metadata.seeds_asked:
            metadata = metadata.asking(self.old.metadata.row_axes, self.old.axes["seed"][-1] + 1)
        every = self.experiment.sample_axes["seed"][-1] + 1
        metadata = metadata.asking(self.experiment.row_axes, every if counts is None else counts)
        return replace(self, metadata=metadata)

    @property
    def grows(self) -> bool:
        return self.old is None or self.metadata.store_axes != self.old.metadata.store_axes

    @cached_property
    def coordinates(self) -> dict[str, Coordinate]:
        return coordinates_of(self.metadata, self.experiment.model)

    def stored_coordinates(self) -> dict[str, Coordinate]:
        """Those of the old store."""
        assert self.old
        return coordinates_of(self.old.metadata, self.experiment.model)

    def carry_out(self, folder: Folder | None) -> Store:
        """A store that has every value of the workflow's axes, and all that the old one had."""
        if self.old and not self.rebuilds:
            self.old.update(self.metadata)
            return self.old
        union = Union(self.metadata, self.experiment.variables, self.coordinates, self.old)
        return union.write(folder)


def _folder_of(store: Store) -> str:
    return str(store.path.parent) if store.path else "the store"


def _require_current(store: Store) -> None:
    metadata = store.metadata
    if metadata.format_version == 1 and (change := format_1.SUPERSEDED.get(metadata.model)):
        raise InputError(
            f"{_folder_of(store)} holds numbers of version 0.1.0, "
            f"which cannot be mixed with new ones: {change}. Choose another out; "
            "this one can still be opened, fitted and plotted"
        )


def _refuse(store: Store, changes: list[str], remedy: str = "") -> None:
    if changes:
        raise InputError(
            f"{_folder_of(store)} holds other numbers: {'; '.join(changes[:3])}. "
            f"Undo that{remedy}, or choose another out"
        )


def variable_changes(old: Mapping[str, Variable], new: Mapping[str, Variable]) -> Iterator[str]:
    if sorted(old) != sorted(new):
        yield f"the variables were {sorted(old)} and are now {sorted(new)}"
        return
    for name, variable in new.items():
        if (tuple(variable.dims), variable.per_n) != (old[name].dims, old[name].per_n):
            yield f"the axes of {name} have changed"


def _has_numbers(store: Store, features: str | None) -> bool:
    """Whether any cell has been computed, of one kind of features or with None of any."""
    grid = store.axes if features is None else store.axes | {"features": np.array([features])}
    return tally(store, grid).total(Status.OK, Status.UNRESOLVED, Status.OUT_OF_RANGE) > 0
