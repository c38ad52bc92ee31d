"""What a kernel case is, and the random choices that it is made of."""

import random
from dataclasses import dataclass, field

import numpy as np

FLOATS = ["float32", "float32", "float64", "float16"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
UNSIGNED = [name for name in INTEGERS if name.startswith("u")]
NUMBERS = [*FLOATS, "int32", "int64"]
ANY = [*FLOATS, *INTEGERS, "bool"]


@dataclass
class Case:
    op: str
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1
    exact: bool = False
    """Whether floats must match to the bit."""


class Draw(random.Random):
    def __init__(self, seed, opset):
        super().__init__(seed)
        self.opset = opset
        self.arrays = np.random.default_rng(seed)

    def flag(self):
        return self.randint(0, 1)

    def numbers(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def shape(self, low=0, high=4, empty=True):
        """Mostly small, sometimes empty, and sometimes with one axis longer than a kernel's block."""
        dims = [self.choice([1, 2, 3, 4, 5, 7]) for _ in range(self.randint(low, high))]
        if dims and self.random() < 0.25:
            dims[self.randrange(len(dims))] = self.choice([0, 33, 259] if empty else [33, 259])
        return dims

    def broadcastable(self, shape):
        """A shape that broadcasts to the given one."""
        return [self.choice([dim, dim, 1]) for dim in shape[self.choice([0, self.randint(0, len(shape))]) :]]

    def axis(self, rank):
        """From opset 11 on, it may count from the end."""
        return self.randrange(-rank if self.opset >= 11 else 0, rank)

    def axes(self, rank, least=1):
        chosen = self.sample(range(rank), self.randint(min(least, rank), rank))
        return [axis - rank * self.flag() * (self.opset >= 11) for axis in chosen]

    def array(self, shape, dtype="float32", low=None, high=None):
        if np.dtype(dtype).kind == "f":
            return self.arrays.uniform(-3 if low is None else low, high or 3, shape).astype(dtype)
        if dtype == "bool":
            return np.asarray(self.arrays.random(shape) < 0.5)
        limits = np.iinfo(dtype)
        low = limits.min if low is None else max(low, limits.min)
        return self.arrays.integers(low, limits.max if high is None else high, shape, dtype, endpoint=True)

    def small(self, shape, dtype="float32"):
        return self.array(shape, dtype, -3, 3)

    def add_lists(self, case, since, **lists):
        """Gives a case integer lists, which were attributes before opset `since` and are operands from it on."""
        if self.opset >= since:
            case.inputs += [None if items is None else ints(items) for items in lists.values()]
        else:
            case.attributes |= {name: items for name, items in lists.items() if items}
        return case


def ints(items):
    return np.array(items, np.int64)


def family(*opsets):
    """Marks a function that takes a Draw and returns a Case, to be tried in each of these opsets."""

    def mark(function):
        function.opsets = opsets
        return function

    return mark
