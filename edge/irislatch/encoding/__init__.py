"""From an image to a template."""
