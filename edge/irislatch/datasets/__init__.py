"""Labeled images on disk: manifests, folders and rendered sets."""
