"""A program under construction, with the data of every variable in every call."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import warpfuse as wf

from numerics import DTYPES, FLOATS
from random_cases import make

from .arrays import MOST_ELEMENTS, arrays, first_shapes

EXACT_BELOW = 2**24  # whole numbers in float32
MOST_AXES = 6
COMMON_DTYPES = ["float32", "float32", "bfloat16", "int32"]
REFUSALS = (wf.ErrorCode.SHAPE, wf.ErrorCode.DTYPE, wf.ErrorCode.INDEX)


class Unsuitable(Exception):
    """A statement that is invalid, or inexact, for one of the calls."""


def require(condition):
    if not condition:
        raise Unsuitable


@dataclass(frozen=True)
class Step:
    """`apply(draft, x, op)` adds statements on x with one of the ops, and gives their result."""

    apply: Callable
    ops: tuple[str, ...]
    weight: float


def step(*ops, weight=1):
    return lambda apply: Step(apply, ops, weight)


@dataclass(eq=False)
class Variable:
    """An argument that is updated keeps its name, and becomes another variable."""

    name: str
    data: list  # for each call
    operands: tuple = ()
    statement: str = ""  # an argument has none, until it is updated
    recipes: list | None = None  # of an argument, for each call

    def __str__(self):
        return self.name

    @property
    def shapes(self):
        return [np.shape(data) for data in self.data]

    @property
    def rank(self):
        return np.ndim(self.data[0])

    @property
    def dtype(self):
        return np.asarray(self.data[0]).dtype

    @property
    def is_float(self):
        return self.dtype in FLOATS

    @property
    def is_update(self):
        return bool(self.recipes and self.statement)

    @property
    def is_writable(self):
        return bool(self.recipes) and all(0 not in array.strides for array in self.recipes)

    def magnitudes(self):
        return [np.abs(np.asarray(data).astype(np.float64)) for data in self.data]

    def shapes_with(self, axis, size):
        return [(*shape[:axis], size, *shape[axis + 1 :]) for shape in self.shapes]


def broadcasts_to(x, shapes):
    return all(
        len(s) <= len(t) and all(m in (1, n) for m, n in zip(s[::-1], t[::-1], strict=False))
        for s, t in zip(x.shapes, shapes, strict=True)
    )


def broadcast_together(a, b):
    pairs = (zip(s[::-1], t[::-1], strict=False) for s, t in zip(a.shapes, b.shapes, strict=True))
    return all(m == n or 1 in (m, n) for pair in pairs for m, n in pair)


class Draft(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.calls = self.choice([2, 3])
        self.irregularity = self.choice([0, 0, 0.1, 0.3])  # of layouts
        self.dtypes = [self.choice(COMMON_DTYPES), self.choice(COMMON_DTYPES)]
        self.variables = []
        self.tensors = []  # those that later statements may read
        self.argument(first_shapes(self, self.calls))

    def chance(self, probability):
        return self.random() < probability

    def attempt(self, function, *arguments):
        """What the function gives, or None, and then it leaves nothing behind."""
        before = list(self.variables), list(self.tensors)
        try:
            return function(*arguments)
        except Unsuitable:
            self.variables, self.tensors = before
            return None

    def offer(self, x):
        """Lets later statements read it."""
        if x not in self.tensors:
            self.tensors.append(x)
        return x

    # Arguments

    def parameter(self, recipes):
        name = f"x{len(self.variables)}"
        self.variables.append(Variable(name, [make(each) for each in recipes], recipes=recipes))
        return self.variables[-1]

    def argument(self, shapes, writable=False):
        recipes = arrays(self, self.dtype(), shapes, self.irregularity, writable)
        return self.offer(self.parameter(recipes))

    def number(self, kind=int, low=-3, high=5):
        return self.parameter([kind(self.randint(low, high)) for _ in range(self.calls)])

    # Statements

    def _evaluate(self, body, reads):
        names = {"np": np, "wf": wf}
        exec(f"def run({', '.join(map(str, reads))}): {body}", names)

        def arguments(call):
            return [
                x.data[call] if np.isscalar(x.data[call]) else x.data[call].copy() for x in reads
            ]

        try:
            data = [wf.reference(names["run"])(*arguments(call)) for call in range(self.calls)]
        except wf.Error as error:
            if error.code not in REFUSALS:
                raise
            raise Unsuitable from error
        require(all(x.size <= MOST_ELEMENTS and x.ndim <= MOST_AXES for x in data))
        return data

    def let(self, template, *operands):
        """Evaluates a template whose fields are variables or plain text."""
        name, expression = f"v{len(self.variables)}", template.format(*operands)
        reads = _variables_among(operands)
        data = self._evaluate(f"return {expression}", reads)
        self.variables.append(Variable(name, data, reads, f"{name} = {expression}"))
        return self.variables[-1]

    def exact(self, template, *operands):
        return _checked(self.let(template, *operands))

    def rounded(self, template, *operands):
        """Scaled and rounded to whole numbers, provided that no element comes near a tie."""
        scaled = self.exact(f"({template}) * 3.1416", *operands)
        require(all((abs(m % 1 - 0.5) > 5e-4 + 5e-5 * m).all() for m in scaled.magnitudes()))
        return self.let("wf.round({})", scaled)

    def assign(self, template, target, *operands):
        """Runs a statement that updates its first field, an argument."""
        statement, reads = template.format(target, *operands), _variables_among([target, *operands])
        data = self._evaluate(f"{statement}; return {target}", reads)
        self.variables.append(Variable(target.name, data, reads, statement, target.recipes))
        self.tensors = [x for x in self.tensors if x is not target]
        return self.offer(_checked(self.variables[-1]))

    # Choices

    def dtype(self):
        return self.choice(DTYPES).name if self.chance(0.15) else self.choice(self.dtypes)

    def tensor(self):
        """Mostly a recent one, which makes chains."""
        back = int(self.expovariate(0.9)) if self.chance(0.8) else self.randrange(100)
        return self.tensors[-1 - back % len(self.tensors)]

    def axis(self, x):
        require(x.rank > 0)
        return x.rank - 1 if self.chance(0.4) else self.randrange(x.rank)

    def axes(self, x):
        if x.rank and self.chance(0.6):
            return tuple(range(-self.choice([1, 1, self.randint(1, x.rank)]), 0))
        return tuple(self.sample(range(x.rank), self.randint(0, x.rank))) or self.choice([(), None])

    def single(self, kind=int):
        """A constant, a number argument or a tensor of no axes."""
        if self.chance(0.4):
            return kind(self.randint(-3, 5))
        if self.chance(0.6):
            return self.number(kind)
        dtype = "int64" if kind is int else "float32"
        return self.offer(self.parameter(arrays(self, dtype, [()] * self.calls, self.irregularity)))

    def partner(self, x):
        """An operand that broadcasts against x."""
        fitting = [y for y in self.tensors if y is not x and broadcast_together(x, y)]
        return self.choice(fitting) if fitting and self.chance(0.6) else self.fresh(x.shapes)

    def filling(self, shapes):
        """An operand that broadcasts to the shapes."""
        fitting = [y for y in self.tensors if broadcasts_to(y, shapes)]
        return self.choice(fitting) if fitting and self.chance(0.6) else self.fresh(shapes)

    def fresh(self, shapes):
        if self.chance(0.15):
            return self.number(self.choice([int, float]))
        if self.chance(0.15):
            return self.choice([1, 2, 3, -1, 2.0])
        rank = len(shapes[0])
        first = self.choice([0, 0, self.randint(0, rank)])
        kept = [self.chance(0.8) for _ in range(rank)]
        return self.argument(
            [tuple(s[i] if kept[i] else 1 for i in range(first, rank)) for s in shapes]
        )


def _variables_among(operands):
    return tuple(dict.fromkeys(x for x in operands if isinstance(x, Variable)))


def _checked(x):
    require(not x.is_float or all((m < EXACT_BELOW).all() for m in x.magnitudes()))
    return x
