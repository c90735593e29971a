"""Independent random streams from the one seed."""

from hashlib import blake2b


def derive_seed(*parts: int | str) -> int:
    """A 63-bit seed for one purpose, such as `derive_seed(seed, "instance", 3)`."""
    digest = blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1
