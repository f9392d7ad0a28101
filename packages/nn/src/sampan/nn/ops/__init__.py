"""Primitive ops that no package below this one needs."""
