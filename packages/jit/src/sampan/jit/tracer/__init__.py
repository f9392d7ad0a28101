"""Records ops so that tensors behave as they do eagerly, views and in-place edits included.

`tracer` is the mode, `handles` has the tensors that a function sees, `aliasing` has the memory
behind them, and `patches` sends to the tracer what is done to real tensors other than by ops.
"""
