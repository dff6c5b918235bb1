"""A regular package, so that another project's installed `tests` cannot take its place."""
