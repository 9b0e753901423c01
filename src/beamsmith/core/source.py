"""A name for this version of the package's own source."""

import hashlib
from pathlib import Path


def source_digest() -> str:
    """Return a name that changes with any of the package's source files."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]


SOURCE_AT_START = source_digest()
