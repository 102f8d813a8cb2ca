"""Train the locator, MaskNet and FeatNet from manifests. Needs the `train` extra."""
