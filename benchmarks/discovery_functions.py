"""Real functions, each written twice. A seeded draw sets half of them aside.

A row is `name(parameters) | domain | formula | another correct formula`. The first formula is also
read with mpmath's functions, which gives the truth.
"""
# ruff: noqa: E501

import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath
import numpy as np
from scipy import special

_LIST = """
cos(x) | -10 10 | cos(x) | 1 - 2*sin(x/2)**2
cot(x) | 0.1 3 | 1/tan(x) | cos(x)/sin(x)
csc(x) | 0.1 3 | 1/sin(x) | (tan(x/2) + 1/tan(x/2))/2
sech(x) | -5 5 | 1/cosh(x) | 2/(exp(x) + exp(-x))
coth(x) | 0.1 5 | 1/tanh(x) | 1 + 2/expm1(2*x)
expm1(x) | -5 5 | expm1(x) | 2*exp(x/2)*sinh(x/2)
log2(x) | 0.01 100 | log(x)/log(2) | np.log2(x)
log1p(x) | -0.9 10 | log1p(x) | np.log1p(x)
asin(x) | -1 1 | asin(x) | atan2(x, sqrt((1 - x)*(1 + x)))
acos(x) | -1 1 | acos(x) | atan2(sqrt((1 - x)*(1 + x)), x)
asinh(x) | -10 10 | asinh(x) | sign(x)*log1p(abs(x) + x*x/(1 + hypot(1, x)))
acosh(x) | 1 20 | acosh(x) | 2*asinh(sqrt((x - 1)/2))
ceil(x) | -10 10 | ceil(x) | -floor(-x)
trunc(x) | -10 10 | sign(x)*floor(abs(x)) | math.trunc(x)
fraction(x) | -10 10 | x - floor(x) | x % 1
fifth(x) | -3 3 | x**5 | x*x*x*x*x
cubic(x) | -5 5 | x**3 - 2*x + 1 | (x*x - 2)*x + 1
runge(x) | -5 5 | 1/(1 + x*x) | cos(atan(x))**2
ratio(x) | 0 10 | (2*x + 1)/(x + 3) | 2 - 5/(x + 3)
pade(x) | -3 3 | (x*x + 6*x + 12)/(x*x - 6*x + 12) | 1 + 12*x/((x - 3)**2 + 3)
erf(x) | -4 4 | erf(x) | special.erf(x)
erfc(x) | -4 4 | erfc(x) | 2*special.ndtr(-x*sqrt(2))
lgamma(x) | 0.5 20 | lgamma(x) | special.gammaln(x)
digamma(x) | 0.5 20 | digamma(x) | special.psi(x + 1) - 1/x
sinc(x) | 0.1 10 | sin(x)/x | np.sinc(x/pi)
exprel(x) | 0.1 5 | expm1(x)/x | special.exprel(x)
entr(x) | 0.01 5 | -x*log(x) | special.entr(x)
logit(p) | 0.01 0.99 | log(p/(1 - p)) | special.logit(p)
dilog(x) | 0.05 0.95 | spence(x) | special.spence(complex(x)).real
lambert(x) | 0.1 10 | lambertw(x) | special.wrightomega(log(x))
chebyshev(n, x) | int 0 8, -1 1 | cos(n*acos(x)) | special.eval_chebyt(n, x)
legendre(n, x) | int 0 8, -1 1 | legendre(n, x) | special.lpmv(0, n, x)
bessel_i(v, x) | 0 4, 0.5 6 | iv(v, x) | special.ive(v, x)*exp(x)
boxcox(x, power) | 0.5 5, 0.2 2 | (x**power - 1)/power | special.boxcox(x, power)
rising(x, m) | 0.5 5, 0.5 4 | gamma(x + m)/gamma(x) | special.poch(x, m)
gudermann(x) | -5 5 | 2*atan(tanh(x/2)) | atan(sinh(x))
sigmoid(x) | -10 10 | 1/(1 + exp(-x)) | special.expit(x)
log_sigmoid(x) | -10 10 | -log1p(exp(-x)) | special.log_expit(x)
silu(x) | -10 10 | x/(1 + exp(-x)) | x*special.expit(x)
gelu(x) | -5 5 | x*(1 + erf(x/sqrt(2)))/2 | x*special.ndtr(x)
mish(x) | -5 5 | x*tanh(log1p(exp(x))) | x*(1 - 2/(1 + (1 + exp(x))**2))
elu(x) | -5 5 | x if x > 0 else expm1(x) | max(x, 0) + expm1(min(x, 0))
leaky_relu(x) | -10 10 | x if x > 0 else x/10 | max(x, 0.1*x)
hardtanh(x) | -4 4 | max(-1, min(1, x)) | (abs(x + 1) - abs(x - 1))/2
hardswish(x) | -6 6 | x*max(0, min(6, x + 3))/6 | 0 if x < -3 else x if x > 3 else x*(x + 3)/6
softsign(x) | -10 10 | x/(1 + abs(x)) | sign(x)*(1 - 1/(1 + abs(x)))
tanhshrink(x) | -5 5 | x - tanh(x) | x + 1 - 2*special.expit(2*x)
log_cosh(x) | -5 5 | log(cosh(x)) | np.logaddexp(x, -x) - log(2)
bell(x) | -4 4 | exp(-x*x/2)/sqrt(2*pi) | 0.3989422804014327/sqrt(exp(x*x))
huber(x) | -5 5 | x*x/2 if abs(x) < 1 else abs(x) - 1/2 | special.huber(1, x)
compound(sum, rate, years) | 100 1000, 0.01 0.2, 1 30 | sum*(1 + rate)**years | sum*exp(years*log1p(rate))
discount(rate, years) | 0.01 0.2, 0.5 30 | exp(-rate*years) | exp(-rate)**years
annuity(rate, n) | 0.01 0.2, int 1 40 | (1 - (1 + rate)**-n)/rate | -expm1(-n*log1p(rate))/rate
growth(first, last, years) | 10 100, 10 100, 1 10 | (last/first)**(1/years) - 1 | expm1(log(last/first)/years)
gordon(dividend, rate, growth) | 1 10, 0.08 0.2, 0 0.05 | dividend*(1 + growth)/(rate - growth) | dividend*((1 + rate)/(rate - growth) - 1)
effective(rate) | 0 0.5 | (1 + rate/12)**12 - 1 | expm1(12*log1p(rate/12))
kelly(p, odds) | 0.1 0.9, 0.5 5 | p - (1 - p)/odds | (p*(odds + 1) - 1)/odds
log_return(old, new) | 1 100, 1 100 | log(new/old) | log(new) - log(old)
tax(income) | 0 100 | max(0, income - 10)/5 + max(0, income - 50)/5 | max(0, 0.2*income - 2, 0.4*income - 12)
bachelier(forward, strike, sd) | 80 120, 80 120, 5 20 | (forward - strike)*ndtr((forward - strike)/sd) + sd*exp(-((forward - strike)/sd)**2/2)/sqrt(2*pi) | sd*((d := (forward - strike)/sd)*erfc(-d/sqrt(2))/2 + exp(-d*d/2)/sqrt(2*pi))
heron(a, b, c) | 3 5, 3 5, 3 5 | sqrt((a + b + c)*(b + c - a)*(a + c - b)*(a + b - c))/4 | sqrt(4*a*a*b*b - (a*a + b*b - c*c)**2)/4
cone(radius, height) | 0.5 10, 0.5 10 | pi*radius**2*height/3 | height/3*radius*radius*pi
third_side(a, b, angle) | 1 5, 1 5, 0.2 3 | sqrt(a*a + b*b - 2*a*b*cos(angle)) | hypot(a - b*cos(angle), b*sin(angle))
chord(radius, angle) | 0.5 10, 0 6 | 2*radius*sin(angle/2) | 4*radius*sin(angle/4)*cos(angle/4)
segment(angle) | 0.1 6 | (angle - sin(angle))/2 | angle/2 - sin(angle/2)*cos(angle/2)
haversine(angle) | -6 6 | sin(angle/2)**2 | (1 - cos(angle))/2
distance(x, y, u, v) | -5 5, -5 5, -5 5, -5 5 | sqrt((x - u)**2 + (y - v)**2) | hypot(x - u, y - v)
lens(near, far) | 1 10, 1 10 | near*far/(near + far) | 1/(1/near + 1/far)
bearing(north, east) | 0.5 10, -10 10 | atan2(east, north) | np.angle(complex(north, east))
lorentz(speed) | -0.95 0.95 | 1/sqrt(1 - speed*speed) | 1/sqrt(1 - speed)/sqrt(1 + speed)
"""
_NAMED = """
payment(principal, rate, n) | 1000 100000, 0.001 0.02, int 12 360 | principal*rate/(1 - (1 + rate)**-n) | -principal*rate/expm1(-n*log1p(rate))
logaddexp(a, b) | -10 10, -10 10 | log(exp(a) + exp(b)) | np.logaddexp(a, b)
ndtr(x) | -6 6 | erfc(-x/sqrt(2))/2 | special.ndtr(x)
call(spot, strike, years, rate, vol) | 50 150, 50 150, 0.1 2, 0 0.1, 0.1 0.5 | spot*ndtr((d := (log(spot/strike) + (rate + vol*vol/2)*years)/(vol*sqrt(years)))) - strike*exp(-rate*years)*ndtr(d - vol*sqrt(years)) | (k := strike*exp(-rate*years))*(spot/k*special.ndtr((d := log(spot/k)/(s := vol*sqrt(years))) + s/2) - special.ndtr(d - s/2))
hypot(a, b) | -10 10, -10 10 | sqrt(a*a + b*b) | hypot(a, b)
sign(x) | -10 10 | sign(x) | np.sign(x)
beta(a, b) | 0.5 5, 0.5 5 | gamma(a)*gamma(b)/gamma(a + b) | special.beta(a, b)
comb(n, k) | int 0 20, int 0 20 | comb(n, k) | special.comb(n, k, exact=True) if min(n, k) >= 0 else nan
gamma(x) | 0.5 8 | gamma(x) | special.gamma(x)
softplus(x) | -10 10 | log1p(exp(x)) | np.logaddexp(0, x)
bessel_j(v, x) | 0 4, 0.5 10 | jv(v, x) | special.hankel1(v, x).real
atan(x) | -10 10 | atan(x) | atan2(x, 1)
atanh(x) | -0.99 0.99 | atanh(x) | (log1p(x) - log1p(-x))/2
sec(x) | -1.4 1.4 | 1/cos(x) | 1/(1 - 2*sin(x/2)**2)
floor(x) | -10 10 | floor(x) | x//1
relu(x) | -10 10 | max(x, 0) | (x + abs(x))/2
"""
_LAWLESS = """
chirp(x) | -10 10 | sin(x*x/3 + x) + cos(27*x/10 + 1) + x/5 | 0
tangle(x) | 1 5 | gamma(x)*sin(x*x) | 0
ripple(x) | 0.5 6 | log(x + 2)*cos(3*x) + sqrt(x)*sin(x*x) | 0
bumps(x) | -4 4 | erf(x - 1)*sin(2*x) + exp(-x*x)*cos(5*x + 1) | 0
weave(x, y) | -3 3, -3 3 | sin(x*y + x*x) + cos(y*y + 2*y)*atan(x + 1) + sin(x + y*y*y) | 0
"""
_SHARED = "sin cos tan sinh cosh tanh asin acos atan atan2 asinh acosh atanh exp expm1 log log1p"
_SHARED += " sqrt hypot floor ceil erf erfc gamma pi nan"
FLOATS: dict[str, Any] = {name: getattr(math, name) for name in _SHARED.split()} | {
    **{"np": np, "math": math, "special": special, "lgamma": math.lgamma, "comb": math.comb},
    **{"digamma": special.psi, "spence": special.spence, "iv": special.iv, "jv": special.jv},
    "sign": lambda x: (x > 0) - (x < 0),
    "ndtr": lambda x: math.erfc(-x / math.sqrt(2)) / 2,
    "lambertw": special.lambertw,
    "legendre": special.eval_legendre,
}
EXACT: dict[str, Any] = {name: getattr(mpmath, name) for name in _SHARED.split()} | {
    **{"digamma": mpmath.digamma, "iv": mpmath.besseli, "jv": mpmath.besselj},
    **{"sign": mpmath.sign, "ndtr": mpmath.ncdf, "lambertw": mpmath.lambertw},
    "lgamma": lambda x: mpmath.log(abs(mpmath.gamma(x))),
    "spence": lambda x: mpmath.polylog(2, 1 - x),
    "comb": lambda n, k: mpmath.mpf(math.comb(int(n), int(k))),
    "legendre": mpmath.legendre,
}


class Function(NamedTuple):
    name: str
    parameters: str
    domain: list[list[float]]
    integers: list[int]
    formula: str
    other: str

    def source(self, formula: str | None = None) -> str:
        return f"def program({self.parameters}):\n    return {formula or self.formula}\n"

    def build(self, names: dict[str, Any], formula: str | None = None) -> Callable[..., Any]:
        scope = dict(names)
        exec(self.source(formula), scope)
        return scope["program"]


def _read(rows: str) -> list[Function]:
    functions = []
    for row in rows.strip().splitlines():
        head, ranges, formula, other = row.split(" | ")
        parts = [part.split() for part in ranges.split(", ")]
        domain = [[float(bound) for bound in part[-2:]] for part in parts]
        integers = [index for index, part in enumerate(parts) if part[0] == "int"]
        name, parameters = head.removesuffix(")").split("(")
        functions.append(Function(name, parameters, domain, integers, formula, other))
    return functions


_SHUFFLED = random.Random(0).sample(_read(_LIST), len(_read(_LIST)))
GROUPS = {
    "development": _SHUFFLED[::2],
    "held_out": _SHUFFLED[1::2],
    "named": _read(_NAMED),
    "lawless": _read(_LAWLESS),
}
"""`named` holds the functions whose laws the search was designed to find."""
