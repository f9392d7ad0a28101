"""Saves that happen whole or not at all, and reads that see one version."""
