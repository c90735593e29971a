"""Gives each local job a GPU of its own. Snakemake counts them but never says which."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def cards() -> list[str]:
    """Found without importing torch, which the Snakefile cannot afford."""
    if _VISIBLE in os.environ:
        return [card for card in os.environ[_VISIBLE].split(",") if card and card != "-1"]
    return [str(number) for number, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]


def claim_card() -> None:
    """Takes the least used card until this process ends. Under Slurm only one is visible."""
    visible = cards()
    seat = 0
    while len(visible) > 1:
        for position, card in enumerate(visible):
            lock = os.open(f".snakemake/card-{position}-{seat}.lock", os.O_CREAT | os.O_RDWR)
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.environ[_VISIBLE] = card
                return
            os.close(lock)
        seat += 1
