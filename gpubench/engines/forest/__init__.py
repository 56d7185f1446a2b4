"""Random forest on binned features."""
