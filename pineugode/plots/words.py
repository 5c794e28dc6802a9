"""A user's words in a figure."""


def shown(name: object) -> str:
    """Control characters have no glyph, and would make an SVG file unreadable."""
    return "".join(letter if letter.isprintable() else " " for letter in str(name))
