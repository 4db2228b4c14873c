import jax
import numpy as np
import pytest
from jax.sharding import NamedSharding, PartitionSpec

import tracer
from tests.oracles import assert_same, sample


def relax(grid, source):
    for _ in range(3):
        grid[1:-1] = (grid[:-2] + grid[2:]) / 2 + source[1:-1]
    return grid.sum(), grid @ source.T


def parts(array):
    return {shard.data.shape for shard in array.data.addressable_shards}


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("is_explicit", [False, True])
def test_a_split_argument_is_mutated_where_it_lies(mesh, order, is_explicit):
    mesh = (
        jax.make_mesh((4,), ("devices",), (jax.sharding.AxisType.Explicit,), devices=mesh.devices)
        if is_explicit
        else mesh
    )
    plain, source = sample((16, 6)), sample((16, 6), seed=1)
    grid, compiled = (
        tracer.to_device(plain, NamedSharding(mesh, PartitionSpec("devices"))),
        tracer.jit(relax, order=order),
    )
    for _ in range(2):
        assert_same(list(map(np.asarray, compiled(grid, source))), list(relax(plain, source)))
        assert_same(np.asarray(grid), plain)
        assert parts(grid) == {(4, 6)}


def test_jit_takes_a_mesh_or_a_sharding(mesh):
    square = jax.sharding.Mesh(mesh.devices.reshape(2, 2), ("rows", "columns"))
    for device in (mesh, NamedSharding(square, PartitionSpec("rows", "columns"))):
        grid, plain = sample((16, 6)), sample((16, 6))
        assert_same(tracer.jit(relax, device=device)(grid, sample((16, 6))), relax(plain, sample((16, 6))))
        assert_same(grid, plain)
    assert "f64[8,3]" in tracer.code_xla(lambda a, t: np.sin(a) * t, sample((16, 6)), 0.5, device=device)


def test_arguments_from_elsewhere_join_the_mesh(mesh):
    split = tracer.to_device({"x": sample((8, 3)), "scale": 2.0}, NamedSharding(mesh, PartitionSpec("devices")))
    assert parts(split["x"]) == {(2, 3)} and parts(tracer.to_device(sample(8), mesh)) == {(8,)}
    cost = lambda w, data: np.sum(np.tanh(data["x"] @ w) * data["scale"])  # noqa: E731
    expected = tracer.grad(cost)(sample(3), {"x": sample((8, 3)), "scale": 2.0})
    assert_same(np.asarray(tracer.grad(cost)(tracer.to_device(sample(3)), split)), expected)


def test_a_failed_check_leaves_a_split_argument_alone(mesh):
    array = tracer.to_device(np.zeros(8), NamedSharding(mesh, PartitionSpec("devices")))
    with pytest.raises(IndexError):
        tracer.jit(lambda a, i: a.__setitem__(i, 1.0))(array, np.int64(8))
    assert not np.asarray(array).any()


def test_devices_that_will_not_do_are_named(mesh):
    with pytest.raises(ValueError, match="no 'tpu' device"):
        tracer.jit(np.sin, device="tpu")
    with pytest.raises(ValueError, match="4 times"):
        tracer.to_device(np.zeros(6), NamedSharding(mesh, PartitionSpec("devices")))


def test_an_argument_that_does_not_divide_is_copied(mesh):
    total = tracer.jit(lambda a, b: a.sum() + b.sum(), device=NamedSharding(mesh, PartitionSpec("devices")))
    assert total(np.ones(8), np.ones(3)) == 11
