"""The networks as torch tensor code, for CUDA and MPS. It runs on CPU tensors too."""
