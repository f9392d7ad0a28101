"""Records ops so that tensors behave as they do eagerly, views and in-place edits included.

`tracer` is the mode, `proxy` has the tensors that a function sees, and `functionalization` the
storage behind them. `gradients` and `py_layer` record what the function does with autograd.
"""
