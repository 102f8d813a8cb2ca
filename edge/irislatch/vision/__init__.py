"""From a frame to the bits of an iris code."""
