"""A baseline in plain JAX: the adjoint method with one kernel for each gate, as GPU simulators run it.

It pays JAX's dispatch for each kernel, so on a small state it is slower than kernels launched from CUDA would be.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

# Each fixed gate is its own inverse, and a sum of words on its last qubit under a control by the others.
FIXED = {"x": ((0, "i"), (1, "x")), "cx": ((0, "i"), (1, "x")), "cz": ((0, "i"), (1, "z"))}
FIXED["h"] = (0.5**0.5, "z"), (0.5**0.5, "x")


def word_of(letters, qubits, weight):
    """The qubits that it flips, those that give a sign, and a factor."""
    flips, signs = (sum(1 << q for p, q in zip(letters.lower(), qubits) if p in kinds) for kinds in ("xy", "yz"))
    return np.uint32(flips), np.uint32(signs), complex(weight * (-1j) ** (flips & signs).bit_count())


def image(state, word):
    (flips, signs, factor), index = word, jnp.arange(len(state), dtype=np.uint32)
    moved = factor.astype(state.dtype) * jnp.take(state, index ^ flips, mode="clip")
    return jnp.where(jax.lax.population_count(index & signs) & 1, -moved, moved)


@jax.jit
def applied(state, controls, diagonal, other):
    index = jnp.arange(len(state), dtype=np.uint32)
    after = image(state, (np.uint32(0), *diagonal[1:])) + image(state, other)
    return jnp.where(index & controls == controls, after, state)


@functools.partial(jax.jit, donate_argnums=0)
def with_image(total, state, word):
    return total + image(state, word)


@jax.jit
def element(left, right, word):
    return jnp.sum(left.conj() * image(right, word))


def adjoint_step(work, dtype):
    """A function from the parameters to the energy and its gradient. It needs JAX's 64 bits."""

    def gate(name, qubits, angle):
        if name in FIXED:
            words = (word_of(letter, qubits[-1:], weight) for weight, letter in FIXED[name])
            return np.uint32(sum(1 << qubit for qubit in qubits[:-1])), *words
        return np.uint32(0), word_of("", (), np.cos(angle / 2)), word_of(name[1:], qubits, -1j * np.sin(angle / 2))

    def step(x):
        gates = [(name, qubits, at, at[1] * x[at[0]] if at else 0) for name, qubits, *at in work["gates"]]
        state = jnp.zeros(1 << work["qubits"], dtype).at[0].set(1)
        for name, qubits, _, angle in gates:
            state = applied(state, *gate(name, qubits, angle))
        change, slopes = jnp.zeros_like(state), []
        for weight, letters, qubits in work["observable"]:
            change = with_image(change, state, word_of(letters, qubits, weight))
        energy = element(state, change, word_of("", (), 1))
        for name, qubits, at, angle in reversed(gates):
            if at:
                slopes.append((at[0], element(change, state, word_of(name[1:], qubits, at[1]))))
            state, change = (applied(vector, *gate(name, qubits, -angle)) for vector in (state, change))
        places, values = zip(*slopes)
        return complex(energy).real, np.bincount(places, np.imag(jax.device_get(values)), len(x))

    return step
