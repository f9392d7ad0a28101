"""Turns Python's control flow on tensors into a graph's.

Before a function runs, `source` finds its syntax tree, `jumps` replaces ``return``, ``break`` and
``continue`` with flags, and `transformer` turns each block into a closure that it hands to the
rest.

While it runs, `branches` and `loops` act as Python does until a condition is a traced tensor. Then
they trace the closures, `side_effects` finds and undoes what those did to Python's state, and `phi`
gives that state tensors that the graph chooses. `py_builtins`, `arithmetic` and `comparisons` have
the built-in functions and operators that need values, and `effects` what must happen in every run.
"""
