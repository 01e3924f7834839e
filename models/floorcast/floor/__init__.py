"""Decisions: scores in, events out."""
