"""Finds the laws of a function, checks one of your own, and sets another version beside it."""

import math

import mutamorph


def softplus(x: float) -> float:
    return math.log1p(math.exp(x))


def stable_softplus(x: float) -> float:
    return max(x, 0) + math.log1p(math.exp(-abs(x)))


found = mutamorph.discover(softplus, [[-10, 10]], laws=["f(x) > 0"], compare=stable_softplus)
print(found)
print(*found.relations["law"], sep="\n")

# This raises an AssertionError if a stated law is broken, or if the two versions differ.
print(found.check())
