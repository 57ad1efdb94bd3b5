"""Finds the length of a slice such as pos:pos + n, whose ends are known only when it runs."""

import collections
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

from ._value import Value, current

# For each product of values, given by their serial numbers in ascending order, its coefficient.
Polynomial: TypeAlias = dict[tuple[int, ...], int]

# A difference that grows past this many terms, or factors in one, is not about to cancel.
_SIZE_LIMIT = 64


def distance(start: Value, stop: Value) -> Any:
    """stop - start, if the ends share a tensor or a number argument and no tensor is left in their
    difference. It is an int, or a number that may still follow from other arguments. Else None."""
    start, stop = current(start), current(stop)
    serials, values = _number_values(start._recording.values)
    difference = _collect([((serials[id(stop)],), 1), ((serials[id(start)],), -1)])

    # The latest value is opened first, so that what both ends are made from cancels unopened.
    unopened = {factor for factors in difference for factor in factors}
    while unopened:
        serial = max(unopened)
        if (expansion := _expansion(values[serial], serials)) is not None:
            difference = _substitute(difference, serial, expansion)
        if max([len(difference), *map(len, difference)]) > _SIZE_LIMIT:
            return None
        unopened = {factor for factors in difference for factor in factors if factor < serial}

    left = [values[factor] for factors in difference for factor in factors]
    if not all(value._is_number for value in left):
        return None
    scalars = frozenset[int]().union(*(value._scalars for value in left))
    if start._is_number and stop._is_number and scalars == start._scalars | stop._scalars:
        return None
    return sum(
        math.prod([values[factor] for factor in factors], start=coefficient)
        for factors, coefficient in difference.items()
    )


def _number_values(recorded: list[Value]) -> tuple[dict[int, int], list[Value]]:
    """A serial number for each value's id, and a value for each number. Values that were computed
    alike share one, as the two `pos[0]` of pos[0]:pos[0] + n do."""
    serials: dict[int, int] = {}
    known: dict[object, int] = {}
    values: list[Value] = []

    def identity(argument: Any) -> object:
        if isinstance(argument, list):
            return tuple(map(identity, argument))
        return serials[id(argument)] if isinstance(argument, Value) else repr(argument)

    for value in recorded:
        serial = known.setdefault((value._op, *map(identity, value._arguments)), len(values))
        serials[id(value)] = serial
        if serial == len(values):
            values.append(value)
    return serials, values


def _expansion(value: Value, serials: dict[int, int]) -> Polynomial | None:
    if value._op == "constant":
        return {(): value._arguments[0]}
    operands = [serials[id(each)] for each in value._arguments if isinstance(each, Value)]
    if any(each.dtype.numpy.kind not in "iu" for each in value._arguments if type(each) is Value):
        return None
    match value._op, operands:
        case "negative", [a]:
            return {(a,): -1}
        case "add", [a, b]:
            return _collect([((a,), 1), ((b,), 1)])
        case "subtract", [a, b]:
            return _collect([((a,), 1), ((b,), -1)])
        case "multiply", [a, b]:
            return _collect([((a, b), 1)])
    return None


def _substitute(polynomial: Polynomial, serial: int, expansion: Polynomial) -> Polynomial:
    def terms() -> Iterator[tuple[tuple[int, ...], int]]:
        for factors, coefficient in polynomial.items():
            product = {tuple(factor for factor in factors if factor != serial): coefficient}
            for _ in range(factors.count(serial)):
                product = _multiply(product, expansion)
            yield from product.items()

    return _collect([*terms()])


def _multiply(a: Polynomial, b: Polynomial) -> Polynomial:
    return _collect([(left + right, a[left] * b[right]) for left in a for right in b])


def _collect(terms: list[tuple[tuple[int, ...], int]]) -> Polynomial:
    sums = collections.Counter[tuple[int, ...]]()
    for factors, coefficient in terms:
        sums[tuple(sorted(factors))] += coefficient
    return {factors: coefficient for factors, coefficient in sums.items() if coefficient}
