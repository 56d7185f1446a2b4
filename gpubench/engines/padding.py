"""Lengths in whole vectors, tiles or blocks."""


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
