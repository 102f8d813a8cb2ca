"""Bundles of trained networks, and what runs them."""
