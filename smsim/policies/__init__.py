"""Warp scheduling policies."""
