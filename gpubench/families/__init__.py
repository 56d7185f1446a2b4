"""The kinds of model that can be compared, a file each."""
