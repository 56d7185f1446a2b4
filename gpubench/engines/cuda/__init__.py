"""What the CUDA engines for the SVM and the forest share."""
