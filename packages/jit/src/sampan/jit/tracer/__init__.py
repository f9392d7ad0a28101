"""Records ops so that tensors behave as they do eagerly, views and in-place edits included.

`tracer` is the mode, `proxy` has the tensors that a function sees, and `functionalization` has the
memory behind them.
"""
