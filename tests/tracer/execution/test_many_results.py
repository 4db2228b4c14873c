"""A function may return many elements of one array, each as a result of its own."""

import numpy as np

import tracer


def test_many_elements_come_back_in_order_without_a_kernel_for_each():
    def elements(vector):
        doubled = 2 * vector
        return vector.sum(), *(doubled[i] for i in range(10)), vector / 2, *(doubled[i] for i in range(10, 60))

    vector = np.arange(60)
    module = tracer.code_hlo(elements, vector)
    assert module.xla_text().count(" fusion(") < 20
    for results in (module.run(vector), tracer.jit(elements)(vector)):
        for result, expected in zip(results, elements(vector), strict=True):
            np.testing.assert_array_equal(result, expected, strict=True)
