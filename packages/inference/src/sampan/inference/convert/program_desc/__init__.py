"""Imports and exports ProgramDesc, the format of Paddle 1 and 2."""
