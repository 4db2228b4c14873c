import jax
import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.oracles")
jax.config.update("jax_num_cpu_devices", 4)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=3000)
settings.load_profile("seeded")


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
