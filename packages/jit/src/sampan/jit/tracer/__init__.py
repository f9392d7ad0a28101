"""Records ops so that tensors behave as they do eagerly, views and in-place edits included.

`tracer` is the mode, `handles` has the tensors that a function sees, and `aliasing` has the memory
behind them.
"""
