"""Files as bytes and as text."""

from difflib import get_close_matches
from math import inf
from pathlib import Path

from charset_normalizer import from_bytes

from bayescheck.errors import BadInput, Place

GUESSED_CODE_PAGE = "cp1252"
# In order of preference. Left to guess among all that it knows, the library misreads short files.
_ENCODINGS = ["utf_8", "utf_16", GUESSED_CODE_PAGE]
# The library's own threshold. Valid UTF-8 is spared it, or a table of arrows would be read as Windows-1252.
_MOST_CHAOS = 0.2


def read_bytes(path: Path, most: int) -> bytes:
    try:
        # A pipe or a device reports no size, so the read is bounded as well.
        size = path.stat().st_size
        with path.open("rb") as file:
            content = b"" if size > most else file.read((size or most) + 1)
    except FileNotFoundError:
        raise BadInput("there is no such file.", Place(str(path)), _suggest_file(path)) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise BadInput(f"cannot read this file: {reason}.", Place(str(path))) from None
    if max(size, len(content)) > most:
        raise BadInput(f"this file is past the limit of {most:,} bytes.", Place(str(path)))
    return content


def _suggest_file(path: Path) -> str:
    # Stems alone are compared, or a shared suffix would make any two short names alike.
    neighbours = sorted(path.parent.glob("*"), key=lambda other: other.suffix == path.suffix)
    names = {other.stem.casefold(): other.name for other in neighbours}
    close = get_close_matches(path.stem.casefold(), names, n=1, cutoff=0.65)
    return f"Did you mean `{names[close[0]]}`?" if close else ""


def decode(content: bytes, file: str) -> str:
    return decode_as(content, file, None, "Save it as UTF-8.")[0]


def decode_as(content: bytes, file: str, encoding: str | None, hint: str) -> tuple[str, str]:
    """The text and its encoding, which charset-normalizer finds unless it is given."""
    if encoding is None:
        readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
        sound = (each for each in readings if each.encoding == "utf_8" or each.chaos < _MOST_CHAOS)
        reading = min(sound, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
        if reading is None:
            raise BadInput("the encoding of this file is not clear, or it is not text.", Place(file), hint)
        text, encoding = str(reading), reading.encoding
    else:
        try:
            text = content.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
        except UnicodeError as error:
            place = Place(file, content.count(b"\n", 0, getattr(error, "start", 0)) + 1)
            raise BadInput(f"this is not text in the encoding {encoding}.", place, hint) from None
    if "\0" in text:
        place = Place(file, text.count("\n", 0, text.index("\0")) + 1)
        raise BadInput("there is a NUL character here, which text never holds.", place, hint)
    return text, encoding
