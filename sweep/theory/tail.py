"""Eigenvalues that bring the rest of their trace along to `predict`."""

from typing import Any, Self, SupportsIndex

import numpy as np

from sweep.cells import Array


class WithTail(np.ndarray):
    """Eigenvalues that know the trace of those beyond them. An array made from them does not."""

    tail = 0.0

    @classmethod
    def of(cls, eigenvalues: Array, tail: float) -> Self:
        marked = eigenvalues.view(cls)
        marked.tail = tail
        return marked

    def __array_wrap__(self, array: Array, context: Any = None, scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return self.of, (np.asarray(self), self.tail)

    def __repr__(self) -> str:
        return repr(np.asarray(self))
