"""How ops are defined, inferred and called."""
