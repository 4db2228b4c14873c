import os
import tempfile

import jax
import pytest

pytest.register_assert_rewrite("tests.oracles", "tests.differential")
jax.config.update("jax_num_cpu_devices", 4)

# This is set before any test is collected, so that no test or subprocess touches the user's cache of executables.
_cache = tempfile.TemporaryDirectory(prefix="hlo-tracer-tests-", ignore_cleanup_errors=True)
os.environ["HLO_TRACER_CACHE"] = _cache.name
os.environ.pop("HLO_TRACER_CACHE_SIZE", None)


def pytest_unconfigure():
    _cache.cleanup()


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the platform that the tests run on, such as cpu or gpu")


@pytest.fixture(autouse=True, scope="session")
def default_device(request):
    jax.config.update("jax_default_device", jax.devices(request.config.getoption("--device"))[0])


@pytest.fixture
def mesh():
    return jax.sharding.Mesh(jax.devices("cpu"), "devices")


@pytest.fixture
def gpu():
    try:
        return jax.devices("gpu")[0]
    except RuntimeError:
        pytest.skip("there is no GPU")
