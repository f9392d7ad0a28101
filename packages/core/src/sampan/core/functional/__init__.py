"""The functions of layers that saved models need too. `sampan.nn.functional` offers them."""
