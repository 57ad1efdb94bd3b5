"""Prints TableOps.java: a method for each unary op, binary op and reduction in the library's table.

Usage: generate-java-ops.py LIBRARY. `make format-java` runs it.
"""

import ctypes
import html
import sys

UNARY, BINARY, REDUCTION = 1, 2, 3

# Names that run their words together.
SPELLINGS = {
    "argmax": "argMax",
    "argmin": "argMin",
    "copysign": "copySign",
    "isfinite": "isFinite",
    "isinf": "isInf",
    "isnan": "isNaN",
    "logaddexp": "logAddExp",
    "signbit": "signBit",
}

HEAD = """\
// Generated from the library's op table by scripts/generate-java-ops.py. Do not edit.
package warpfuse;

/** The methods of {@link Value} that differ only in the op's name. */
abstract sealed class TableOps permits Value {
abstract Graph graph();

abstract Value unary(String op);

abstract Value binary(String op, Value b);

abstract Value reduce(String op, Axes axes);
"""


def methods(op: str, kind: int, summary: str) -> list[tuple[str, str, str]]:
    """The comment, the signature and the result of each of an op's overloads."""
    first, *rest = op.split("_")
    name = SPELLINGS.get(op, first + "".join(word.title() for word in rest))
    if kind == UNARY:
        return [(summary, f"{name}()", f'unary("{op}")')]
    if kind == BINARY:
        constant = f"{name}(graph().constant(b))"
        return [
            (summary, f"{name}(Value b)", f'binary("{op}", b)'),
            (f"As {{@link #{name}(Value)}}, with an integer.", f"{name}(long b)", constant),
            (f"As {{@link #{name}(Value)}}, with a float.", f"{name}(double b)", constant),
        ][: 2 if first == "bitwise" else 3]
    if kind == REDUCTION:
        one_axis = f"As {{@link #{name}(Axes)}}, over one axis."
        return [
            (summary, f"{name}(Axes axes)", f'reduce("{op}", axes)'),
            (one_axis, f"{name}(int axis)", f"{name}(Axes.of(axis))"),
        ]
    return []


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    library.wf_op_name.restype = library.wf_op_summary.restype = ctypes.c_char_p
    print(HEAD)
    for position in map(ctypes.c_size_t, range(library.wf_op_count())):
        op = library.wf_op_name(position).decode()
        summary = html.escape(library.wf_op_summary(position).decode(), quote=False)
        for comment, signature, result in methods(op, library.wf_op_get_kind(position), summary):
            print(f"/** {comment} */\npublic Value {signature} {{ return {result}; }}\n")
    print("}")


if __name__ == "__main__":
    main()
