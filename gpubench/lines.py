"""Users' text where only one line will do."""


def one_line(text: str) -> str:
    """`text` with a space for each line break or control character."""
    return "".join(character if character.isprintable() else " " for character in text)
