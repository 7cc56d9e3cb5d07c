"""Files as bytes and as text."""

import math
from difflib import get_close_matches
from pathlib import Path

from charset_normalizer import from_bytes

from bayescheck.errors import BadInput, Place
from bayescheck.spec import limits

# In order of preference. Left to guess among all that it knows, the library misreads short files.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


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


def read_text(path: Path, most: int = limits.TABLE_BYTES) -> str:
    return decode(read_bytes(path, most), str(path))


def decode(content: bytes, file: str) -> str:
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    reading = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if reading is None:
        raise BadInput("this is not text in a known encoding.", Place(file), "Save it as UTF-8.")
    text = str(reading)
    if "\0" in text:
        place = Place(file, text.count("\n", 0, text.index("\0")) + 1)
        raise BadInput("there is a NUL character here, which text never holds.", place, "Save it as UTF-8.")
    return text
