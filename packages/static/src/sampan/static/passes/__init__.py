"""Optimizations of graphs, one to a module. `pipeline` has their order.

`specialize` copies a stage of a graph with symbolic sizes, which `shape_env` holds, and the passes
rewrite that copy once. They ask for ops' traits, and match single ops by identity.
"""
