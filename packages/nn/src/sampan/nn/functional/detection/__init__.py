"""The functions of object detectors."""
