"""The intermediate representation: graphs of instructions over values."""
