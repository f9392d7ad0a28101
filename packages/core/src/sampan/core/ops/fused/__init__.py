"""Fused ops, which passes and optimizers use in place of several others."""
