"""How a graph becomes a native plan.

`stages` cuts a graph where sizes depend on data. `specialising` copies a stage with symbolic sizes,
the passes rewrite it once, and `lowering` makes a plan of that for each set of input shapes. What
has no plan goes to the `interpreter`.
"""
