"""Named entry points, and bundles of them that run without their source."""
