import numpy as np
import pytest
from helpers import reference
from oracle import approx
from sklearn.kernel_ridge import KernelRidge

import sweep


@pytest.mark.parametrize(
    "row", list(reference("exact_risk").itertuples()), ids=lambda row: f"{row.Index}-{row.features}"
)
@pytest.mark.parametrize("others", [[], [1e-2, 1e-5]], ids=["one ridge", "shared ridges"])
def test_reference_values_are_reproduced(row, others):
    rng, k = np.random.RandomState(row.seed), np.arange(1, row.p + 1)
    omega = (k - 0.5) * np.pi
    design = {
        "gaussian": lambda: rng.standard_normal((row.n, row.p)),
        "rademacher": lambda: 2 * rng.randint(0, 2, (row.n, row.p)) - 1,
        "sine": lambda: np.sqrt(2) * np.sin(np.outer(rng.random_sample(row.n), omega)),
    }[row.features]()
    if row.decay == "polynomial":
        spectrum, target, ridge = (
            omega ** (-1 - row.a),
            omega**-row.r,
            ((row.n - 0.5) * np.pi) ** -row.b,
        )
    else:
        spectrum, target, ridge = np.exp(-row.a * k), np.exp(-row.r * k), np.exp(-row.b * row.n)
    found = sweep.risk(design, spectrum, target, [ridge, *others])
    np.testing.assert_allclose(
        [found.bias[0], found.variance[0]], [row.bias, row.variance], rtol=1e-9
    )


def test_scikit_learn_agrees_on_a_mild_case():
    n, p, ridge = 40, 120, 1e-3
    spectrum, target = np.arange(1.0, p + 1) ** -1.5, 1 / np.arange(1.0, p + 1)
    design = sweep.design("gaussian", n, p, seed=0)
    x = design * np.sqrt(spectrum)
    fitted = KernelRidge(alpha=n * ridge, kernel="linear").fit(
        x, np.column_stack([x @ target, np.eye(n)])
    )
    weights = fitted.predict(np.eye(p))
    found = sweep.risk(design, spectrum, target, ridge)
    # The usual formula keeps about twelve digits here.
    assert found.bias == approx(spectrum @ (weights[:, 0] - target) ** 2, rel=1e-10)
    assert found.variance == approx(spectrum @ (weights[:, 1:] ** 2).sum(axis=1), rel=1e-10)
