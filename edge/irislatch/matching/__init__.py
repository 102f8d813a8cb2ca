"""Shifted, masked Hamming distance, for one pair or a whole gallery. See docs/matching.md."""
