"""Sharded training, which is not offered. Libraries test for its classes."""
