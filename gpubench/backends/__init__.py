"""The registry, and one adapter per library."""
