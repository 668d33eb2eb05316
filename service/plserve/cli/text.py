"""Values as people read them in a terminal."""


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
