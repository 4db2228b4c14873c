import pytest
from pyscf import lib


@pytest.fixture(autouse=True)
def one_thread():
    """Beside other tests, the oracle's threads spend most of their time waiting for each other."""
    with lib.with_omp_threads(1):
        yield
