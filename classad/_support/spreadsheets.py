"""Text that is bound for a spreadsheet."""

_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # some locales take the full-width forms too


def inert(text: str) -> str:
    """Put `'` before a text that a spreadsheet would compute: one that begins with `=+-@`, even after blanks."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text
