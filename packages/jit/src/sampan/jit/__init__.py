"""Turns dynamic code into graphs."""
