"""A gate with a traced angle is a call to one outlined function, however often the gate is used."""

import tracer
from blocks import Rz, mat


def two_turns(a, b):
    return mat(Rz(a)) @ mat(Rz(b))


module = tracer.code_hlo(two_turns, 0.3, 0.4, optimize=False)
print(module)
print("diagonal:", *module.run(0.3, 0.4).diagonal())
