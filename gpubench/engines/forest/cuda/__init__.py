"""The forest on an NVIDIA GPU: all trees at once, level by level, in torch and Triton."""
