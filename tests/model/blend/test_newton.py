import numpy as np
import pytest
from scipy.optimize import lsq_linear

from forecache.model.blend.newton import bounded_step


@pytest.mark.parametrize("seed", range(20))
def test_a_bounded_step_is_the_one_that_scipy_finds(seed):
    chance = np.random.default_rng(seed)
    terms, wanted = chance.normal(size=(60, 50)), 5 * chance.normal(size=60)
    least = chance.choice([0, -0.1, -50], 50)
    most = np.where(least == 0, 1, chance.choice([0, 0.1, 50], 50))

    step = bounded_step((terms.T @ wanted, terms.T @ terms), least, most)

    assert step == pytest.approx(lsq_linear(terms, wanted, (least, most), "bvls").x, abs=1e-6)
