"""Error rates on labeled images."""
