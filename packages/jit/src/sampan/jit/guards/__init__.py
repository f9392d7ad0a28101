"""Decides whether replaying a trace is sure to equal running the Python.

Python code can get at nothing but its arguments, its closure, the globals that it names, and the
attributes of those that some code names. `bytecode` lists the names, and `reachability` follows
them before anything runs. All that it finds must be code that it can follow in turn, be on the
allow-list in `purity`, or be state that `snapshots` can compare and put back. `check_fn` then makes
sure, in each call, that this state is still what the trace saw.
"""
