"""Samples and pixels in, speaking events out. Start at `floorcast.engine`."""
