"""The interface to a kind of device, and the host's backend. `sampan.cuda` has that of GPUs."""
