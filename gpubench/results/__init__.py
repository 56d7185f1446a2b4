"""Stored trials and everything derived from them."""
