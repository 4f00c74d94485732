"""Random two-variable models against enumeration of their worlds."""

import pytest
from checks import Comparison
from random_cases import Generator


def check_everything(generator):
    comparison = Comparison(generator.case(), exact=generator.rational)
    comparison.check_count()
    comparison.check_marginals()
    comparison.check_queries([generator.formula([], 3), generator.open_formula(2)])


@pytest.mark.parametrize("seed", range(400))
def test_real_weights(seed):
    check_everything(Generator(seed))


@pytest.mark.parametrize("seed", range(1000, 1250))
def test_exact_rationals(seed):
    check_everything(Generator(seed, rational=True))


@pytest.mark.usefixtures("always_search")
@pytest.mark.parametrize("seed", range(2000, 2250))
def test_bounded_search(seed):
    check_everything(Generator(seed))
