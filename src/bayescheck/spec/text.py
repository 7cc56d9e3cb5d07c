"""Files as text."""

from pathlib import Path

from charset_normalizer import from_bytes

from bayescheck.errors import BadInput, Place


def read_text(path: Path) -> str:
    try:
        decoded = from_bytes(path.read_bytes()).best()
    except OSError as error:
        raise BadInput(f"cannot read this file: {error.strerror}.", Place(str(path))) from None
    if decoded is None:
        raise BadInput("this is not a text file.", Place(str(path)), "Save it as UTF-8 text.")
    return str(decoded)
