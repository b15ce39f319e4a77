"""The theory that a tile is judged by: its model's, with the user's claims laid over it."""

from collections.abc import Hashable, Mapping, Set
from dataclasses import replace

import numpy as np
import xarray as xr

from sweep.analysis.arithmetic import Expression
from sweep.analysis.dataset import curves_of
from sweep.analysis.noise import noise_levels, require_bias_and_variance, risk_theory
from sweep.analysis.options import Claim, FitOptions
from sweep.errors import InputError
from sweep.model import from_dataset
from sweep.model.claims import Theory, theory_key

_OF_A_CLAIM = ("claim", "tight", "label", "limit", "exact")


def theories_of(
    tile: xr.Dataset, options: FitOptions, over: str, arrays: Mapping[str, xr.DataArray]
) -> dict[str, Theory]:
    """For each curve and the risk. `arrays` are claims given as exponents over the axes."""
    known, against_n = from_dataset.theories(tile), curves_of(tile)
    dims = {name: set(tile[name].dims) - {over, "seed"} for name in against_n}
    if options.noise is not None:
        require_bias_and_variance(tile)
        tile = tile.assign_coords(noise=noise_levels(options.noise))
        dims["risk"] = dims["bias"] | dims["variance"] | set(tile.noise.dims)
    stand_ins = [Claim(variable=name, exponent="0") for name in arrays]  # to check their names
    for claim in [*options.claims, *stand_ins]:
        spanned = dims.get(claim.variable, set())
        claim.check(dims, [str(key) for key in tile.coords if set(tile[key].dims) <= spanned])

    def claimed(name: str, theory: Theory) -> Theory:
        for claim in options.claims:
            if claim.variable == name:
                theory = _with_claim(theory, claim, tile)
        if name in arrays:
            exponent = _aligned(arrays[name], name, tile, dims[name])
            theory = _overlaid(theory, exponent, xr.DataArray(True), True, "claim")
        return theory

    theories = {}
    for name in against_n:
        theory = known.get(name, Theory())
        if over != "n":
            theory = _along(over, theory, known.get(theory_key(name, over), Theory()))
        theories[name] = claimed(name, theory)
    if options.noise is not None:
        level = noise_levels(options.noise)
        exponential = against_n["bias"] and over == "n"
        total = risk_theory(theories["bias"], theories["variance"], level, exponential)
        theories["risk"] = claimed("risk", total)
    return theories


def _along(over: str, about_n: Theory, own: Theory) -> Theory:
    """The prediction holds along any axis. An exponent counts if all its points claim it."""

    def throughout(part: xr.DataArray) -> xr.DataArray:
        if over not in part.dims:
            return part
        first = part.isel({over: 0})
        nothing = {"b": False, "f": np.nan}.get(part.dtype.kind, "")
        return first.where((part == first).all(over), nothing)

    return Theory(
        predicted=about_n.predicted,
        valid=throughout(about_n.valid),
        sampled=throughout(about_n.sampled),
        **{part: throughout(getattr(own, part)) for part in _OF_A_CLAIM},
    )


def _overlaid(
    theory: Theory, exponent: xr.DataArray, where: xr.DataArray, tight: bool, label: str
) -> Theory:
    return replace(
        theory,
        claim=xr.where(where, exponent, theory.claim),
        tight=xr.where(where, tight, theory.tight),
        label=xr.where(where, label, theory.label),
        reference=theory.reference.where(~where),
    )


def idle_claims(ds: xr.Dataset, options: FitOptions) -> list[Claim]:
    """Those that cover no curve of a dataset which has been fitted with them."""
    if options.noise is not None:
        ds = ds.assign_coords(noise=noise_levels(options.noise))
    return [claim for claim in options.claims if not _evaluated(claim, ds)[1].any()]


def _with_claim(theory: Theory, claim: Claim, tile: xr.Dataset) -> Theory:
    return _overlaid(theory, *_evaluated(claim, tile), not claim.bound, claim.label)


def _evaluated(claim: Claim, tile: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray]:
    """Its exponent, and where it holds."""
    sizes = {dim: size for name in claim.names for dim, size in tile[name].sizes.items()}
    axes = {name: tile[name].variable.set_dims(sizes).values for name in claim.names}
    try:
        found = (
            Expression.parse(claim.exponent).number(axes),
            Expression.parse(claim.where).condition(axes),
        )
    except ValueError as error:
        raise InputError(f"claims: {claim.variable}: {error}") from None
    exponent, where = (
        xr.DataArray(np.broadcast_to(values, tuple(sizes.values())), dims=list(sizes))
        for values in found
    )
    return exponent, where


def _aligned(claim: xr.DataArray, name: str, tile: xr.Dataset, dims: Set[Hashable]) -> xr.DataArray:
    """The claim's values at the tile's coordinates."""
    if claim.dtype.kind not in "iuf":
        raise InputError(f"claims: the DataArray for {name} must hold numbers, not {claim.dtype}")
    for dim in claim.dims:
        selected = dim in tile.coords and not tile[dim].dims
        if dim not in dims and not selected:
            raise InputError(f"claims: the exponent of {name} cannot depend on {dim!r}")
        if dim not in claim.coords or dim not in tile.coords:
            raise InputError(f"claims: {name} and its claim both need a coordinate {dim}")
        wanted = np.atleast_1d(tile[dim].values).tolist()
        if lacking := set(wanted) - set(claim[dim].values.tolist()):
            raise InputError(
                f"claims: the DataArray for {name} lacks {dim} = {min(lacking)}; "
                "give it NaN there, or fit a slice"
            )
        claim = claim.sel({dim: wanted[0] if selected else wanted})
    return xr.DataArray(claim.variable.astype(float))
