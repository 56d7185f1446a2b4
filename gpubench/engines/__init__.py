"""Training and prediction kernels: arrays in, arrays out."""
