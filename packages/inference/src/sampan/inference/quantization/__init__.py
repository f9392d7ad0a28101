"""Quantizes saved models after training, and runs quantized ones on integer kernels."""
