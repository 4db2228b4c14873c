"""The `hlo-vqe` command."""
