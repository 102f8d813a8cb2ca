"""A strict stand-in for pycuda. `scripts/check-bindings` holds it to the real one's source."""
