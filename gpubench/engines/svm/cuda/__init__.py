"""The SVM on an NVIDIA GPU: all pairs of classes at once, in torch and Triton."""
