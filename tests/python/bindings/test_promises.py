"""Holds the package against surface.txt, the list of all that Python programs may rely on.

Nothing in the list may change or go. After adding to the package, run this file to extend it.
"""

import enum
import inspect
from pathlib import Path

import warpfuse.nvfuser
import warpfuse.torch
from warpfuse import _capi

LIST = Path(__file__).with_name("surface.txt")


def ways_to_call(function):
    """`0` and `name` for each way to pass a parameter, with `=` if it may be left out."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return set()
    ways = set()
    for position, each in enumerate(parameters):
        mark = "" if each.default is each.empty else "="
        ways |= {
            each.POSITIONAL_ONLY: {f"{position}{mark}"},
            each.POSITIONAL_OR_KEYWORD: {f"{position}{mark}", each.name + mark},
            each.KEYWORD_ONLY: {each.name + mark},
            each.VAR_POSITIONAL: {"*="},
            each.VAR_KEYWORD: {"**="},
        }[each.kind]
    return ways


def members_of(kind):
    if issubclass(kind, enum.Enum):
        return kind.__members__
    ours = [base for base in kind.__mro__ if base.__module__.startswith("warpfuse")]
    names = {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}
    return {name: getattr(kind, name, None) for name in names if not name.startswith("_")}


def surface():
    found = {f"option:{_capi.wf_option_key(i)}": set() for i in range(_capi.wf_option_count())}
    for module in warpfuse, warpfuse.nvfuser, warpfuse.torch:
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = ways_to_call(thing) if inspect.isfunction(thing) else set()
            for member, value in members_of(thing).items() if inspect.isclass(thing) else ():
                found[f"{path}.{member}"] = ways_to_call(value)
    return found


def listed():
    lines = map(str.split, LIST.read_text(encoding="utf-8").splitlines())
    return {name: set(ways) for name, *ways in lines}


def breaks(old, new):
    """A parameter may gain a default, and a new one must have one."""
    lost = {way for way in old if way not in new and f"{way}=" not in new}
    return lost | {way for way in new - old if not way.endswith("=")}


def test_every_call_that_worked_still_does():
    now = surface()
    assert [name for name in listed() if name not in now] == []
    assert {name: lost for name, old in listed().items() if (lost := breaks(old, now[name]))} == {}


def test_the_list_is_complete():
    assert surface() == listed(), f"to extend {LIST.name}, run {Path(__file__).name}"


def test_a_break_is_told_from_an_addition():
    old = ways_to_call(lambda x, /, axis, *, keepdims=False: None)
    assert breaks(old, ways_to_call(lambda y, /, axis=0, *, keepdims=False, out=None: 0)) == set()
    assert breaks(old, ways_to_call(lambda x, /, dim, *, keepdims=False: 0)) == {"axis", "dim"}
    assert breaks(old, ways_to_call(lambda x, /, axis, *, keepdims: 0)) == {"keepdims", "keepdims="}


if __name__ == "__main__":
    test_every_call_that_worked_still_does()
    lines = (" ".join([name, *sorted(ways)]) + "\n" for name, ways in sorted(surface().items()))
    LIST.write_text("".join(lines), encoding="utf-8")
