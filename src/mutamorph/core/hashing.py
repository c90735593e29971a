"""The one hash of an input's content."""

from hashlib import blake2b


def content_hash(*parts: bytes) -> bytes:
    """64 bits. Stored human-check keys and rankers hold it, so it must not change."""
    return blake2b(b"".join(parts), digest_size=8).digest()
