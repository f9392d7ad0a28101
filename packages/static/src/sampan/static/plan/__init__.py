"""How a graph becomes a native plan, for inputs of given shapes and dtypes.

`stages` cuts a graph where sizes depend on data. `specialising` fixes a stage's sizes, the passes
rewrite it, and `lowering` hands it to native code. What has no plan goes to the `interpreter`.
"""
