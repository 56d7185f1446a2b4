"""Dense and convolutional networks."""
