"""The bias and variance of one sample, each by the best rule that its test domain allows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from flint import nmod_mat

from sweep.cells import EPS, Array, Status
from sweep.model.base import stream
from sweep.model.kernel import trials, zonal
from sweep.model.kernel.domains import DOMAINS, Domain, UserDomain
from sweep.model.kernel.functions import Kernel, Polynomial, UserFunction, UserSubclass
from sweep.model.kernel.matrices import Distinct, lift, profile, regression
from sweep.model.kernel.targets import Target, UserTarget
from sweep.solver.estimate import TOLERANCE
from sweep.solver.filters.estimator import RIDGE, Estimator
from sweep.solver.kernel import panels, sampling
from sweep.solver.kernel.duals import without_null_space
from sweep.solver.kernel.harmonics import Hypercube, Sphere
from sweep.solver.kernel.integrals import Integrals
from sweep.solver.kernel.mean_squares import Matrices, MeanSquares, mean_squares

_FIXED_SETS = 8
_MOST_CORNERS = 2**12  # up to here the hypercube is summed over
_ENTRIES_PER_BUDGET = 1e-3  # kernel entries that a rule may grow to, by `precision_budget`
_MOST_COORDINATES = 2**25  # of the nodes, which are held at once
_PRIME = 2**31 - 1


@dataclass(frozen=True)
class Setting:
    """What is the same for all samples of one kernel.

    rounding: of a user's function, relative to its largest value.
    """

    kernel: Kernel
    bandwidth: float
    domain: Domain | UserDomain
    test_domain: Domain | UserDomain
    d: int
    budget: float
    rounding: float = 0.0
    estimator: Estimator = RIDGE

    @cached_property
    def series(self) -> zonal.Zonal | None:
        """The kernel's series, if it is a function of the angle, and tested where it is trained."""
        if not self.domain.space or self.test_domain != self.domain:
            return None
        found = zonal.Zonal(self.kernel, self.bandwidth, self.domain.space(self.d))
        if isinstance(self.kernel, UserFunction):
            usable = trials.is_zonal(self.kernel, found.space) and found.left_out() < 1e-13
            return found if usable else None
        return found


def integrate(
    setting: Setting,
    train: Array,
    seed: int,
    log_shifts: Array,
    targets: list[Target],
    test_points: int | None,
) -> Integrals:
    """A row for each log nλ in `log_shifts`; a column for each target's bias, then the variance."""
    result = Integrals.unknown(len(log_shifts), len(targets) + 1)
    # A user's target has neither balls nor a series, and must not take them from the other columns.
    has_either = bool(setting.domain.space) or not isinstance(setting.kernel, UserFunction)
    apart = np.array([has_either and isinstance(f, UserTarget) for f in targets] + [False])
    for columns in np.flatnonzero(~apart), np.flatnonzero(apart):
        if not len(columns):
            continue
        chosen = [targets[column] for column in columns if column < len(targets)]
        with_variance = len(columns) > len(chosen)
        risks = _Risks(setting, train, seed, log_shifts, chosen, with_variance)
        found = risks.on_fixed_nodes(test_points) if test_points else risks.by_best_rule()
        result.means.values[:, columns] = found.means.values
        result.means.status[:, columns] = found.means.status
        result.errors[:, columns] = found.errors
    return result


@dataclass(frozen=True)
class _Risks:
    """The bias of each target and, if asked, the variance, all by one rule."""

    setting: Setting
    train: Array
    seed: int
    log_shifts: Array
    targets: list[Target]
    variance: bool

    def by_best_rule(self) -> Integrals:
        setting = self.setting
        space, d = setting.test_domain.space, setting.d
        if setting.rounding > trials.CLEAN:
            return self.by_sampling()
        if (space is Hypercube and 2**d <= _MOST_CORNERS) or (space is Sphere and d == 1):
            return self.over_corners()
        if setting.test_domain == DOMAINS["interval"] or (space is Sphere and d == 2):
            return self.on_panels()
        if not self._has_users_targets and setting.series and self._fits(setting.series):
            return self.by_series(setting.series)
        return self.by_sampling()

    def on_fixed_nodes(self, count: int) -> Integrals:
        found = self._solve(
            next(self._nodes(_FIXED_SETS, count)), weights=None, batches=_FIXED_SETS
        )
        return Integrals(found.means, found.standard_errors().values)

    def by_sampling(self) -> Integrals:
        setting = self.setting
        nodes = self._nodes(sampling.SETS, sampling.first_count(len(self.train)))
        # Under a shift the sample's points, where the error may peak, need not be test inputs.
        peaks = self.train if setting.test_domain == setting.domain else self.train[:0]
        solve = partial(self._solve, tolerance=sampling.ROUNDING)
        found = sampling.sampled(solve, nodes, peaks, self._shape, self._most_nodes)
        if self.variance:  # nodes that no noise reaches say nothing of the rest of the domain
            unseen = found.means.values[:, -1] == 0
            found.means.values[unseen, -1] = np.nan
            found.means.status[unseen, -1] = Status.UNRESOLVED
        return found

    def over_corners(self) -> Integrals:
        d = self.setting.d
        bits = np.arange(2**d)[:, None] >> np.arange(d) & 1
        corners = (2.0 * bits - 1) / np.sqrt(d)
        return Integrals.exact(self._solve(corners, weights=None, batches=1).means)

    def on_panels(self) -> Integrals:
        """Gauss panels in u from 0 to 1, which is the point itself, or its angle over 2π."""
        train, on_circle = self.train, self.setting.d == 2

        def place(u: Array) -> Array:
            if on_circle:
                return np.column_stack([np.cos(2 * np.pi * u), np.sin(2 * np.pi * u)])
            return np.clip(u, EPS**2, 1 - EPS)[:, None]  # a target such as log x has no ends

        def along(target: Target, u: Array) -> Array:
            return target(place(u), self.setting.domain)

        def edges_of(target: Target) -> Array:
            function, users = partial(along, target), isinstance(target, UserTarget)
            first = panels.revealing(function) if users else np.linspace(0, 1, 9)
            return panels.resolving(function, first)

        def solve(u: Array, weights: Array, batches: Array, ridges: Array) -> MeanSquares:
            return self._solve(place(u), weights, batches, ridges)

        kinks = np.clip(train[:, 0], 0, 1)
        if on_circle:
            kinks = np.arctan2(train[:, 1], train[:, 0]) / (2 * np.pi) % 1
            if not self.setting.kernel.radial:  # NTKs have a kink at the opposite point too
                kinks = np.append(kinks, (kinks + 0.5) % 1)
        edges = [edges_of(target) for target in self.targets]
        count = panels.FINE if self._may_peak_anywhere() else 8
        edges.append(np.linspace(0, 1, count + 1))
        return panels.on_panels(solve, kinks, np.concatenate(edges), self._shape, self._most_nodes)

    def _may_peak_anywhere(self) -> bool:
        """A kernel that only falls with the distance has its peaks at the sample's points."""
        kernel = self.setting.kernel
        if not isinstance(kernel, UserSubclass):
            return isinstance(kernel, UserFunction)
        values = profile(kernel, np.linspace(0, np.pi, 2**17), self.setting.bandwidth)
        return bool(np.diff(values).max() > 1e-14 * np.abs(values).max())

    def by_series(self, series: zonal.Zonal) -> Integrals:
        """First with few modes in the head (see `zonal`); then many, and more terms or balls."""
        n, result = len(self.train), Integrals.unknown(*self._shape)
        smooth = series.gains_from_balls()
        ball_budget = self._ball_budget if smooth else 0.0
        attempts = [
            (series, max(64, n // 8), 0.0),
            (replace(series, thorough=not smooth), max(1024, 4 * n), ball_budget),
        ]
        for terms, modes, budget in attempts:
            if len(ridges := np.flatnonzero(result.unresolved().any(axis=1))):
                found = mean_squares(
                    partial(self._series_matrices, terms, modes),
                    self.log_shifts[ridges],
                    1,
                    budget,
                    variance=self.variance,
                    most_bits=zonal.MOST_BITS,
                    estimator=self.setting.estimator,
                )
                result.take(ridges, Integrals.exact(found.means), result.unresolved()[ridges])
        return result

    def _fits(self, series: zonal.Zonal) -> bool:
        """Whether the kernel is a function of the angle on this sample too."""
        kernel = series.kernel
        return not isinstance(kernel, UserFunction) or trials.is_zonal_on(
            kernel, series.space, self.train
        )

    def _series_matrices(self, series: zonal.Zonal, modes: int, exact: bool) -> Matrices:
        targets = [target for target in self.targets if not isinstance(target, UserTarget)]
        labels = self._values(self.train, exact)
        return self._completed(series.matrices(self.train, labels, targets, modes, exact))

    def _solve(
        self,
        nodes: Array,
        weights: Array | None,
        batches: int | Array,
        ridges: Array | slice = slice(None),
        tolerance: float = TOLERANCE,
    ) -> MeanSquares:
        setting, train = self.setting, self.train

        def values(exact: bool) -> tuple[Array, Array]:
            return self._values(train, exact), self._values(nodes, exact)

        def matrices(exact: bool) -> Matrices:
            found = regression(setting.kernel, train, nodes, values, setting.bandwidth, exact)
            return self._completed(replace(found, weights=weights))

        return mean_squares(
            matrices,
            self.log_shifts[ridges],
            batches,
            self._ball_budget,
            variance=self.variance,
            tolerance=tolerance,
            estimator=setting.estimator,
        )

    def _values(self, points: Array, exact: bool) -> Array:
        lifted = lift(points, exact)
        values = [target(lifted, self.setting.domain) for target in self.targets]
        return np.array(values, dtype=lifted.dtype).reshape(-1, len(points))

    def _nodes(self, sets: int, count: int) -> Iterator[Array]:
        rng = stream(self.seed, "nodes", len(self.train))
        return self.setting.test_domain.nodes(rng, self.setting.d, sets, count)

    def _completed(self, matrices: Matrices) -> Matrices:
        """With the kernel's rounding and null space, and which targets interpolation recovers."""
        setting, distinct = self.setting, len(matrices.gram)
        on_cube = setting.domain.space is setting.test_domain.space is Hypercube
        recovered = np.full(len(self.targets), on_cube and distinct == 2**setting.d)
        if self._span:
            rank, degrees = self._span
            spanned = [getattr(target, "degree", None) in degrees for target in self.targets]
            recovered = np.array(spanned, dtype=bool) | (recovered & (rank == distinct))
            matrices = replace(matrices, gram=without_null_space(matrices.gram, rank))
        return replace(matrices, recovered=recovered, rounding=setting.rounding)

    @cached_property
    def _span(self) -> tuple[int, range] | None:
        """Of a polynomial kernel: its rank on the sample, and the degrees that this determines.

        None also if every ridge is so large that the null space does no harm.
        """
        setting, kernel, d = self.setting, self.setting.kernel, self.setting.d
        if not isinstance(kernel, Polynomial):
            return None
        diagonal = kernel.of_products(np.ones(1))[0]
        if setting.estimator.log_cutoffs(self.log_shifts).min() > np.log(0.01 * diagonal):
            return None
        space = setting.domain.space
        if space:
            full = sum(space(d).multiplicity(degree) for degree in kernel.degrees)
        else:
            full = sum(math.comb(d + degree - 1, degree) for degree in kernel.degrees)
        points = Distinct(self.train).points
        on_corners = space is Hypercube or (space and d == 1)
        rank = _rank_on_corners(kernel, points) if on_corners else min(len(points), full)
        # Polynomials that agree on the sphere or the hypercube differ off it.
        determined = rank == full and (not space or setting.test_domain == setting.domain)
        return rank, kernel.degrees if determined else range(0)

    @property
    def _has_users_targets(self) -> bool:
        return any(isinstance(target, UserTarget) for target in self.targets)

    @property
    def _ball_budget(self) -> float:
        in_floats = self._has_users_targets or isinstance(self.setting.kernel, UserFunction)
        return 0.0 if in_floats else self.setting.budget

    @property
    def _most_nodes(self) -> float:
        entries = self.setting.budget * _ENTRIES_PER_BUDGET
        return min(entries / max(len(self.train), 32), _MOST_COORDINATES / self.setting.d)

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.log_shifts), len(self.targets) + self.variance


def _rank_on_corners(kernel: Polynomial, corners: Array) -> int:
    """Corners are often dependent. Their matrix is one of whole numbers, here modulo a prime."""
    signs = np.sign(corners)
    base = (signs @ signs.T).astype(np.int64) + kernel.offset * corners.shape[1]
    power = np.ones_like(base)
    for _ in range(kernel.degree):
        power = power * base % _PRIME
    return nmod_mat(power.tolist(), _PRIME).rank()
