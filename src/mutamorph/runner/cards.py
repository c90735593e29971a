"""Gives each local job a GPU of its own. Snakemake counts them but never says which."""

import ctypes
import fcntl
import os
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

_VISIBLE, _USABLE = "CUDA_VISIBLE_DEVICES", "MUTAMORPH_CARDS"


def cards() -> list[str]:
    """Those that torch can use, asked of the driver as torch does, but without importing torch."""
    count = ctypes.c_int(0)
    with suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")
        if _torch_has_cuda() and driver.cuInit(0) == 0:
            driver.cuDeviceGetCount(ctypes.byref(count))
    # The driver reads the list up to its first wrong entry.
    listed = os.environ[_VISIBLE].split(",") if _VISIBLE in os.environ else range(count.value)
    return [str(card).strip() for card in listed[: count.value]]


def offer_cards() -> int:
    """Tells local jobs which there are. Asking the driver would fix a job's choice of card."""
    usable = cards()
    os.environ[_USABLE] = ",".join(usable)
    return len(usable)


def withdraw_cards() -> None:
    """On a cluster's node, where the scheduler has chosen the card."""
    os.environ.pop(_USABLE, None)


def hide_cards() -> None:
    os.environ[_VISIBLE] = ""


def claim_card() -> None:
    """Takes the least used card until this process ends."""
    usable = os.environ.get(_USABLE, "").split(",")
    seat = 0
    while len(usable) > 1:
        for position, card in enumerate(usable):
            lock = os.open(f".snakemake/card-{position}-{seat}.lock", os.O_CREAT | os.O_RDWR)
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.environ[_VISIBLE] = card
                return
            os.close(lock)
        seat += 1


def _torch_has_cuda() -> bool:
    spec = find_spec("torch")
    text = Path(spec.origin).with_name("version.py").read_text() if spec and spec.origin else ""
    return bool(re.search(r"^cuda\b.*= *['\"]", text, re.MULTILINE))
