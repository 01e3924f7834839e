"""The bundled speaker detector: its network, training and evaluation, and its peers."""
