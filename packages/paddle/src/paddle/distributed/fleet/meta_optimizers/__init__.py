"""Optimizers for kinds of parallelism that are not offered. Libraries test for their classes."""
