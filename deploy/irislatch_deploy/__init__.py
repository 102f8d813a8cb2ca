"""Turn a training run into what a device runs. Needs the `train` extra."""
