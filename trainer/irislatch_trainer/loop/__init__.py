"""The training loop: steps, checkpoints and processes."""
