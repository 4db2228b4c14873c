import numpy as np
import pytest

import tracer
from tests.oracles import sample
from tracer.ir import editing, tensors


@pytest.mark.parametrize("dtype", list(tensors.ELEMENT_TYPES))
@pytest.mark.parametrize("shape", [(), (3,), (2, 101)])
def test_constants_read_back_exactly(dtype, shape):
    array = sample(shape, dtype)
    if array.ndim and dtype.kind in "fc":
        array.flat[:3] = np.nan, -np.inf, -0.0
    elif dtype.kind in "iu":
        array.flat[0] = np.iinfo(dtype).max
    module = tracer.code_hlo(lambda: array)
    (constant,) = [op for op in editing.walk(module.mlir.operation) if op.name == "stablehlo.constant"]
    assert np.broadcast_to(tensors.read_constant(constant), shape).tobytes() == array.tobytes()


def test_erasing_an_op_that_is_used_is_an_error():
    module = tracer.code_hlo(np.sin, 1.0)
    with pytest.raises(tracer.ModuleError, match="still used"):
        editing.erase(editing.walk(module.mlir.operation)[0])
