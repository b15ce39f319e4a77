"""The `kernel` model: a kernel on a domain, where the risk is an integral."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, PrivateAttr, model_validator

from sweep.cells import Array, Cells, Grid
from sweep.model.axes import count
from sweep.model.base import Coordinate, Cost, Variable, digest_draw, stream
from sweep.model.coordinates import values_of
from sweep.model.kernel import equivalent, functions, targets, trials
from sweep.model.kernel.base import KernelModel
from sweep.model.kernel.domains import DOMAINS, Domain, UserDomain, domain_name
from sweep.model.kernel.functions import UserFunction
from sweep.model.kernel.integrate import Setting, integrate
from sweep.model.kernel.matrices import evaluate
from sweep.model.kernel.targets import TARGETS, Harmonic, Target, UserTarget
from sweep.model.kernel.zonal import Zonal
from sweep.model.ridge import CONVENTION, EstimatorKey, RidgeKeys
from sweep.solver.filters.estimator import Estimator
from sweep.solver.kernel import panels, sampling

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory

_Domain = Annotated[str, PlainValidator(domain_name)]


class KernelOnDomain(EstimatorKey, RidgeKeys, KernelModel):
    conventions = (
        f"{CONVENTION} risk = bias + noise * variance. bias_error and variance_error are errors of "
        "the integration: they cover the truth in about 95% of samples, or with test_points are "
        "standard errors, and ok then vouches only for the arithmetic."
    )

    domain: _Domain = Field(
        description="`interval`, `disk`, `ball`, `sphere`, `hypercube`, `gaussian`, or a function "
        "`draw(rng, n)`."
    )
    test_domain: _Domain | None = Field(
        default=None,
        title="test domain",
        description="Where the test inputs are drawn; named like `domain`.",
    )
    dimension: Annotated[int, count(1, 10**4)] | None = Field(
        default=None, description="How many coordinates a point has."
    )
    target: Annotated[dict[str, Target], BeforeValidator(targets.targets)] = Field(
        default={"cosine": TARGETS["cosine"]},
        description="Targets: `linear`, `cosine`, `kink`, `step`, `degree-2`, or a function "
        "`f(X)`.",
    )
    test_points: Annotated[int, count(64, 2**20)] | None = Field(
        default=None,
        description="A fixed number of test inputs, a power of two, however large the error.",
    )

    _d: int = PrivateAttr()
    _rounding: dict[str, float] = PrivateAttr(default_factory=dict)
    _settings: dict[str, Setting] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.test_points and self.test_points.bit_count() != 1:
            raise ValueError(f"test_points: must be a power of two, not {self.test_points}")
        self._d = self._dimension()
        points = self._trial_points()
        for name, target in self.target.items():
            self._check_target(name, target, points)
        for name, kernel in self.features.items():
            with trials.trying("features", name):
                if isinstance(kernel, UserFunction):
                    self._rounding[name] = trials.checked_rounding(kernel, points)
                elif functions.needs_unit_vectors(kernel):
                    evaluate(kernel, points, points, self.bandwidth, exact=False)
        return self

    def _domains(self) -> dict[str, Any]:
        """The names, each holding its domain, by key."""
        given = {"domain": self.domain, "test_domain": self.test_domain}
        return {key: name for key, name in given.items() if name is not None}

    def _dimension(self) -> int:
        d = self.dimension
        for key, name in self._domains().items():
            own = name.domain.dimension
            if isinstance(name.domain, UserDomain):
                with trials.trying(key, name):
                    own = name.domain.draw(stream(0, "trial"), trials.POINTS).shape[1]
            if own and d not in (None, own):
                problem = f"the {name} has dimension {own}, not {d}"
                if not self.dimension:
                    raise ValueError(f"{key}: {problem}; both domains need the same")
                advice = "use the ball" if name in DOMAINS else "leave dimension out"
                raise ValueError(f"dimension: {problem}; {advice}")
            d = d or own
        if d is None:
            raise ValueError(f"dimension: the {self.domain} needs one, that of its points")
        return d

    def _trial_points(self) -> Array:
        points = []
        for key, name in self._domains().items():
            with trials.trying(key, name):
                points.append(trials.trial_points(name.domain, self._d))
        return np.vstack(points)

    def _check_target(self, name: str, target: Target, points: Array) -> None:
        with trials.trying("target", name):
            if isinstance(target, Harmonic):
                target.check(self._inputs, self._d)
            if isinstance(target, UserTarget):
                trials.check_target(target, self._inputs, points)

    @property
    def _inputs(self) -> Domain | UserDomain:
        return self._domains()["domain"].domain

    @property
    def _test_inputs(self) -> Domain | UserDomain:
        return self._domains()["test_domain"].domain if self.test_domain else self._inputs

    def own_axes(self) -> Grid:
        return self.ridge_grid() | {"target": np.array(list(self.target))}

    def variables(self) -> dict[str, Variable]:
        both, ridge = (self.ridge_axis, "target"), (self.ridge_axis,)
        error = "error of the {} from integration"
        return {
            "bias": Variable(both, "bias"),
            "variance": Variable(ridge, "variance per unit noise"),
            "bias_error": Variable(both, error.format("bias"), curve=False),
            "variance_error": Variable(ridge, error.format("variance"), curve=False),
        }

    def coordinates(self, features: str, axes: Grid) -> dict[str, Coordinate]:
        return self.ridge_coordinates(axes)

    def fingerprint(self) -> dict[str, Any]:
        return {"ridge axis": self.ridge_axis, "dimension": self._d}

    def functions(self) -> dict[str, Any]:
        held = {f"{key} {name}": name.domain for key, name in self._domains().items()}
        held |= {f"target {name}": target for name, target in self.target.items()}
        return {role: getattr(each, "own", None) for role, each in held.items()}

    def trial_draws(self, features: str) -> dict[str, str]:
        nodes = DOMAINS["interval"].nodes(stream(0, "trial"), d=1, sets=8, count=64)
        draws = super().trial_draws(features) | {"Sobol sets": digest_draw(next(nodes))}
        for key, name in self._domains().items():
            if isinstance(name.domain, UserDomain):
                draws[f"{key} {name}"] = digest_draw(trials.trial_points(name.domain, self._d))
        return draws

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        """Of the first round, on m nodes. Rules that must grow take a few times that."""
        test = self._test_inputs
        if self.test_points:
            m = self.test_points
        elif test == DOMAINS["interval"] or (test.space and self._d == 2):
            users = isinstance(self.features[features], UserFunction)
            m = panels.NODES_PER_PANEL * (n + (panels.FINE if users else 64))
        else:
            m = 2 * n if test.space else 4 * sampling.first_count(n)
        ridges = sizes[self.ridge_axis]
        if ridges >= 3 or self.estimator != "ridge":  # one factorisation serves all ridges
            flops = (2.0 * m + 8 * n) * n * n
        else:
            flops = (2.4 * m + 0.5 * n) * n * n * ridges
        memory = 64 * n * n + 40 * min(n * m, 2**23) + 32 * self._d * (n + m)
        return Cost(flops, 5e-3 + 2e-8 * n * (n + m), memory)

    def points(self, n: int, seed: int) -> Array:
        """The sample, which every kernel shares."""
        return self._inputs.draw(stream(seed, "points", n), n, self._d)

    def _setting(self, features: str) -> Setting:
        if features not in self._settings:
            self._settings[features] = Setting(
                kernel=self.features[features],
                bandwidth=self.bandwidth,
                domain=self._inputs,
                test_domain=self._test_inputs,
                d=self._d,
                budget=self.precision_budget,
                rounding=self._rounding.get(features, 0.0),
                estimator=Estimator.named(self.estimator),
            )
        return self._settings[features]

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        log_shifts = np.log(n) + self.log_ridges(n, grid)
        chosen = [self.target[name] for name in grid["target"]]
        found = integrate(
            self._setting(features),
            self.points(n, seed),
            seed,
            log_shifts,
            chosen,
            self.test_points,
        )
        errors = found.error_cells()
        return {
            "bias": found.means[:, :-1],
            "variance": found.means[:, -1],
            "bias_error": errors[:, :-1],
            "variance_error": errors[:, -1],
        }

    @classmethod
    def restore(cls, features: str, settings: Mapping[str, Any]) -> Self:
        """With the built-in kernel, domain and targets that its theory can speak of, if any."""
        users, domain = settings["users_own"], settings["domain"]
        shifted = settings.get("test_domain") not in (None, domain)
        users_domain = any(f"{key} {domain}" in users for key in ("domain", "test_domain"))
        known = not (features in users or users_domain or shifted)
        built_in = [name for name in settings["target"] if f"target {name}" not in users]
        held = {
            "features": dict([functions.look_up(features)] if known else []),
            "target": dict(map(targets.look_up, built_in)),
        }
        return cls.model_construct(**{**settings, **held})

    def theory(self, ds: "xr.Dataset") -> "dict[str, Theory]":
        """On the sphere and the hypercube, the deterministic equivalent of a ridge."""
        import xarray as xr

        from sweep.model.claims import Theory

        if not self.features:  # `restore` has found nothing that the theory covers
            return {}
        space, d = DOMAINS[self.domain].space, self.dimension or 1
        if not space or d == 1:
            return {}
        zonal = Zonal(next(iter(self.features.values())), self.bandwidth, space(d))
        grid = values_of(ds, "n", self.ridge_axis, "target")
        n, known = grid["n"], np.isin(grid["target"], list(self.target))
        chosen: list[Any] = [self.target[name] for name in grid["target"][known]]
        log_ridges = self.log_ridges(n[:, None], grid)
        log_bias = np.full((*log_ridges.shape, len(known)), np.nan)
        expected = equivalent.log_risks(zonal, chosen, n, log_ridges)
        log_bias[..., known], log_variance = expected.bias, expected.variance
        dims = "n", self.ridge_axis, "target"
        valid = xr.DataArray(equivalent.holds(zonal, n, log_variance), dims=self.ridge_axis)
        is_ridge = xr.DataArray(self.is_ridge(log_ridges), dims=dims[:2])
        valid &= is_ridge.all("n")
        return {
            name: Theory(
                predicted=xr.DataArray(logs, dims=dims[: logs.ndim]).where(is_ridge), valid=valid
            )
            for name, logs in (("bias", log_bias), ("variance", log_variance))
        }
