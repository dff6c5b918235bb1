"""Hosting an edition: `bundling` writes what a platform needs, and `program` scores a submission there."""
