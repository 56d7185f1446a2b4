"""Runs cases in worker processes and measures them."""
