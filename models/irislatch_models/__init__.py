"""The shipped bundles, each with its model card."""
