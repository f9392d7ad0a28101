"""Saves and loads programs: their state in `state`, and whole models in `models`."""
