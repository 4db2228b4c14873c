"""The dissociation curve of H2, from one compiled program. It needs PySCF: pip install "hlo-tracer[chemistry]"."""

import numpy as np

import tracer
from blocks import dissociation_curve

lengths, before = np.linspace(0.4, 3.0, 14), tracer.compile_count()
curve = dissociation_curve(f"H 0 0 0; H 0 0 {length}" for length in lengths)

print("angstrom  Hartree-Fock         VQE       exact  steps")
for length, (molecule, result) in zip(lengths, curve):
    energies = molecule.hartree_fock_energy, result.energy, molecule.exact_energy
    print(f"{length:8.2f}  {''.join(f'{energy:12.7f}' for energy in energies)}{result.steps:7}")
print("compilations:", tracer.compile_count() - before)
