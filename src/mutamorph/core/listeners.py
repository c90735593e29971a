"""Lets a job learn which models it has built, without any step having to pass that on."""

from collections.abc import Callable
from typing import Any

LISTENERS: list[Callable[[Any, str, Any], None]] = []


def announce(subject: Any, aspect: str, value: Any) -> None:
    for listener in LISTENERS:
        listener(subject, aspect, value)
