"""Adapts the plans' methods to what a rule takes: functions of the wildcards."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

from mutamorph.core.errors import MutamorphError
from mutamorph.runner.fingerprint import fingerprinted, plain
from mutamorph.runner.terminal import ERROR_MARK

OWNERS = ("subject", "program", "simulation")


def of(method: Callable[..., Any]) -> Callable[[Any], Any]:
    """Passes the job's subject, program or simulation as `name`, and other wildcards by theirs."""
    wanted = inspect.signature(method).parameters

    def call(wildcards: Any) -> Any:
        known = {"name" if key in OWNERS else key: value for key, value in wildcards.items()}
        try:
            return method(**{key: known[key] for key in wanted if key in known})
        except MutamorphError as error:
            sys.exit(f"{ERROR_MARK}{error}")

    return call


class RuleSettings:
    def __init__(self, script: str, method: Callable[..., dict[str, Any]] | None) -> None:
        self.script, self.values = script, of(method or (lambda: {}))

    def __call__(self, wildcards: Any) -> dict[str, Any]:
        return fingerprinted(self.script, self.values(wildcards))


def settings(script: str, method: Callable[..., dict[str, Any]] | None = None) -> RuleSettings:
    """A rule's one param: what its script reads, with digests of its code and the files named."""
    return RuleSettings(script, method)


def plain_settings(method: Callable[..., dict[str, Any]]) -> Callable[[Any], Any]:
    """For a rule without outputs, which runs every time and so needs no digests."""
    values = of(method)
    return lambda wildcards: plain(values(wildcards))


def growing(amount: float | Callable[..., float]) -> Callable[[Any, int], int]:
    """A resource that doubles on each retry."""
    first = of(amount if callable(amount) else lambda: amount)
    return lambda wildcards, attempt: int(first(wildcards) * 2 ** (attempt - 1))


def any_of(names: Iterable[str]) -> str:
    """A wildcard constraint that keeps the rules of subjects, programs and simulations apart."""
    return "|".join(map(re.escape, names)) or "(?!)"
