"""The enrollment store: one SQLite file."""
