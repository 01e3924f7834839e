"""Floorcast for LiveKit Agents."""
