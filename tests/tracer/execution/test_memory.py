"""Programs that cannot fit are refused, by limits that the tests set."""

from types import SimpleNamespace

import numpy as np
import pytest

import tracer
from tracer.execution import memory


def outer(a):
    return np.outer(a, a)


def test_a_program_is_refused_when_it_is_to_run_but_can_be_read(monkeypatch):
    monkeypatch.setenv("HLO_TRACER_MEMORY", "1e6")
    a = np.ones(1000)
    module = tracer.code_hlo(outer, a)
    assert "f64[1000,1000]" in module.xla_text()
    for run in (lambda: tracer.compile(outer, a), lambda: module.run(a), lambda: module.run(a)):
        with pytest.raises(MemoryError, match=r"the program needs 8,008,000 bytes \(7.637 MiB\), but .* 976.6 KiB"):
            run()
    assert tracer.jit(outer)(a[:100]).sum() == 10_000


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/job/step\n", {"job/memory.max": "5000\n", "job/step/memory.max": "max\n"}),
        ("4:memory:/docker/1f\n3:cpu:/\n", {"memory/memory.limit_in_bytes": "5000\n"}),
    ],
    ids=["a job in version 2", "a container in version 1"],
)
def test_the_limit_of_a_container_counts(monkeypatch, tmp_path, groups, files):
    for name, text in {"own": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_system_memory", memory._system_memory.__wrapped__)
    tracer.require_memory(5000, "it")
    with pytest.raises(tracer.MemoryLimitError, match="it needs 5,001 bytes"):
        tracer.require_memory(5001, "it")


def test_gpus_have_their_own_memory_and_a_mesh_has_that_of_all(monkeypatch):
    monkeypatch.setenv("HLO_TRACER_MEMORY", "10")
    gpu = SimpleNamespace(platform="gpu", memory_stats=lambda: {"bytes_limit": 1000})
    assert memory._memory_of(gpu)[0] == 1000
    assert memory._memory_of(SimpleNamespace(addressable_devices=[gpu] * 2, num_devices=8))[0] == 8000
    cpus = [SimpleNamespace(platform="cpu")] * 2
    assert memory._memory_of(SimpleNamespace(addressable_devices=cpus, num_devices=8))[0] == 40  # four hosts
