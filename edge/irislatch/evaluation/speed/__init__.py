"""Time and memory of each feature, through each interface."""
