"""The networks, and their saved weights."""
