"""The kernels of spiky-smooth.toml. Each takes points X (m, d) and Y (n, d), and returns (m, n)."""

import numpy as np
from scipy.spatial.distance import cdist

HEIGHT = 3.0  # of the spike, which acts as the ridge nλ
WIDTH = 0.02  # of the spike; well under the distance between neighbouring points


def spiky_smooth(X, Y):
    distances = cdist(X, Y)
    return np.exp(-distances) + HEIGHT * np.exp(-distances / WIDTH)
