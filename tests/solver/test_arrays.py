import numpy as np
import pytest
from oracle import approx

import sweep

DESIGN = np.random.default_rng(0).standard_normal((10, 25))
SPECTRUM, TARGET = np.arange(1.0, 26) ** -2, np.cos(np.arange(25.0))


def test_order_and_zero_eigenvalues_do_not_matter():
    order = np.random.default_rng(1).permutation(28)
    padded = (
        np.hstack([DESIGN, DESIGN[:, :3]]),
        np.append(SPECTRUM, [0, 0, 0]),
        np.append(TARGET, [1, 2, 3]),
    )
    found, expected = (
        sweep.risk(*(x[..., order] for x in padded), 1e-4),
        sweep.risk(DESIGN, SPECTRUM, TARGET, 1e-4),
    )
    assert (found.bias, found.variance) == (expected.bias, expected.variance)


def test_ridges_and_targets_give_axes_and_inputs_are_untouched():
    design = np.asfortranarray(DESIGN)
    found = sweep.risk(design, SPECTRUM, [TARGET, 2 * TARGET, 0 * TARGET], [0, 1e-3, 1e-2, 1])
    assert (found.bias.shape, found.variance.shape) == ((4, 3), (4,))
    np.testing.assert_allclose(found.bias[:, 1:], found.bias[:, :1] * [4, 0], rtol=1e-12)
    np.testing.assert_array_equal(design, DESIGN)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_unit_of_the_spectrum_does_not_matter(scale):
    found, expected = (sweep.risk(DESIGN, SPECTRUM * s, TARGET, 1e-4 * s) for s in (scale, 1))
    assert (found.bias / scale, found.variance) == approx(
        (expected.bias, expected.variance), rel=1e-10
    )


def test_nothing_observed_leaves_the_whole_target():
    found = sweep.risk(0 * DESIGN, SPECTRUM, TARGET, 0)
    assert (found.bias, found.variance) == (approx(SPECTRUM @ TARGET**2, 1e-12), 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((DESIGN[0], SPECTRUM, TARGET, 1), "design must have 2"),
        ((DESIGN, -SPECTRUM, TARGET, 1), "eigenvalues must not be negative"),
        ((DESIGN, SPECTRUM, TARGET[1:], 1), r"target \(24,\)"),
        ((DESIGN, SPECTRUM, TARGET, np.nan), "ridge holds NaN"),
        ((DESIGN * 1j, SPECTRUM, TARGET, 1), "design must be an array of real"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.risk(*arguments)
