"""Take another store's changes into this one, in any order, to the same end."""
