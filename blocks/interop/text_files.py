"""Text files as editors and shells save them."""

import codecs
import io
import os
import re
from pathlib import Path


def read_text(path: str | os.PathLike[str]) -> str:
    """UTF-8, or UTF-16 by its byte-order mark, as PowerShell writes it. Every line ending becomes a newline.

    Comments in other encodings are harmless, and elsewhere the caller names the line.
    """
    data = Path(path).expanduser().read_bytes()
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return io.StringIO(data.decode(encoding, "replace"), None).read()


def without_comments(text: str) -> str:
    """Of an OpenQASM program."""
    return re.sub(r"//[^\n]*|/\*.*?\*/", " ", text, flags=re.S)
