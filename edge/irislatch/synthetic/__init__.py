"""Eyes that belong to nobody, for demos, tests and training."""
