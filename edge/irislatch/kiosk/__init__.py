"""From a camera's frames to a decision and a door."""
