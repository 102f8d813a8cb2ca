"""Cameras, and what stands in for them."""
