"""Presenting Results."""
