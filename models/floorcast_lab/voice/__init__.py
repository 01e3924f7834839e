"""Training and evaluation of the bundled personal VAD."""
