"""Measure accuracy and speed."""
