"""Imports and exports PIR, the format of Paddle 3."""
