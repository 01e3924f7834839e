"""Streaming active speaker detectors."""
