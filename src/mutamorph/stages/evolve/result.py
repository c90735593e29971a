"""Where the stage's tables lie."""

from pathlib import Path


def load(folder: Path) -> Path:
    return folder
