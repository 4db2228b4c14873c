"""The variational eigensolver: minimising the energy of a circuit over its parameters."""

from blocks.variational.adapt import AdaptResult, adapt_vqe
from blocks.variational.checkpoint import CheckpointError
from blocks.variational.natural_gradient import NaturalGradient
from blocks.variational.result import VQEResult
from blocks.variational.solver import Eigensolver, vqe

__all__ = ["AdaptResult", "CheckpointError", "Eigensolver", "NaturalGradient", "VQEResult", "adapt_vqe", "vqe"]
