"""The networks as vectorised numba kernels."""
