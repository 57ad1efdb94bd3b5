"""Cuts a kernel's CUDA down to the lines that a lesson is about."""

import warpfuse as wf


def outline(kernel: wf.Kernel, *words: str) -> str:
    """The lines that hold one of the words, inside the loops and branches that they belong to."""
    # The source begins with the helpers that the kernel calls.
    lines = kernel.source[kernel.source.index('extern "C"') :].splitlines()
    kept: set[int] = set()
    open_blocks: list[list[int]] = []  # the lines with each block's braces; an else continues one
    for number, line in enumerate(lines):
        code = line.strip()
        if code.startswith("} else"):
            open_blocks[-1].append(number)
        elif code.endswith("{"):
            open_blocks.append([number])
        if any(word in code for word in words):
            kept.update([number], *open_blocks[1:])
        if code == "}" and open_blocks.pop()[0] in kept:
            kept.add(number)
    return "".join(f"{lines[number]}\n" for number in sorted(kept))
