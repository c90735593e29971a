"""Elementary functions as series, in which the benchmark seeds faults. Every loop is bounded."""

import math


def sin(x: float) -> float:
    turns = round(x / math.pi)
    x = x - turns * math.pi
    term = total = x
    for k in range(1, 13):
        term = -term * x * x / ((2 * k) * (2 * k + 1))
        total = total + term
    return -total if turns % 2 == 1 else total


def cos(x: float) -> float:
    x = abs(x) % (2 * math.pi)
    if x > math.pi:
        x = 2 * math.pi - x
    term = total = 1.0
    for k in range(1, 16):
        term = -term * x * x / ((2 * k - 1) * (2 * k))
        total = total + term
    return total


def tan(x: float) -> float:
    x = x - round(x / math.pi) * math.pi
    fraction = 0.0
    for k in range(14, 0, -1):
        fraction = x * x / (2 * k + 1 - fraction)
    return x / (1 - fraction)


def exp(x: float) -> float:
    doublings = math.floor(x / math.log(2) + 0.5)
    rest = x - doublings * math.log(2)
    total = 1.0
    for k in range(15, 0, -1):
        total = 1 + total * rest / k
    return math.ldexp(total, doublings)


def log(x: float) -> float:
    if x <= 0:
        return math.nan
    mantissa, exponent = math.frexp(x)
    ratio = (mantissa - 1) / (mantissa + 1)
    total = 0.0
    for k in range(17, -1, -1):
        total = total * ratio * ratio + 1 / (2 * k + 1)
    return 2 * ratio * total + exponent * math.log(2)


def sqrt(x: float) -> float:
    if x <= 0:
        return 0.0 if x == 0 else math.nan
    mantissa, exponent = math.frexp(x)
    if exponent % 2 == 1:
        mantissa, exponent = mantissa * 2, exponent - 1
    root = (1 + mantissa) / 2
    for _ in range(4):
        root = (root + mantissa / root) / 2
    return math.ldexp(root, exponent // 2)


def asinh(x: float) -> float:
    size, halvings = abs(x), 0
    for _ in range(20):
        if size < 0.25:
            break
        size = size / math.sqrt(2 + 2 * math.sqrt(1 + size * size))
        halvings = halvings + 1
    term = total = size
    for k in range(1, 13):
        term = -term * size * size * (2 * k - 1) / (2 * k)
        total = total + term / (2 * k + 1)
    return math.copysign(total * 2**halvings, x)


def atan(x: float) -> float:
    size = abs(x)
    inverted = size > 1
    if inverted:
        size = 1 / size
    size = size / (1 + math.sqrt(1 + size * size))
    total = 0.0
    for k in range(20, -1, -1):
        total = 1 / (2 * k + 1) - total * size * size
    angle = 2 * size * total
    return math.copysign(math.pi / 2 - angle if inverted else angle, x)
