import pytest

from tests.differential.kinds import KINDS, run_case


@pytest.mark.parametrize(("kind", "number"), [(name, n) for name, kind in KINDS.items() for n in range(kind.quick)])
def test_case(kind, number):
    run_case(kind, number)
