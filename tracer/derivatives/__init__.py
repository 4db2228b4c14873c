"""Derivatives and batching. A traced function is replayed as `jax.lax` calls, and JAX does the calculus."""
