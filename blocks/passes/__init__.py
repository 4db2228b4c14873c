"""Circuit passes, which run during the trace."""

from blocks.passes.fuse_gates import FuseGates

__all__ = ["FuseGates"]
