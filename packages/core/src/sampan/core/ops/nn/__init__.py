"""The primitives of neural networks. `sampan.nn.functional` gives them Paddle's signatures."""
