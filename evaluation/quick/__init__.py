"""The light models of the `quick` protocol, which estimate the official STA and FL."""
