"""Searches of synthetic galleries."""
