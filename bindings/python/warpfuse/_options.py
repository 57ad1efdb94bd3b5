"""Python's spelling of the library's string options."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from . import _capi
from ._errors import Error, type_name

# Pins by name. An integer key holds the pins of that kernel alone.
Schedule: TypeAlias = Mapping[Any, Any]


def make_options(
    schedule: Schedule | None, options: Mapping[str, Any] | None, **named: object
) -> _capi.wf_options:
    """A `named` option takes precedence over `options`, unless it is None."""
    settings = list(_items("options", options))
    settings += [(key, value) for key, value in named.items() if value is not None]
    for key, value in _items("schedule", schedule):
        if isinstance(key, int):
            pins = _items(f"schedule[{key}]", value)
            settings += [(f"schedule.{key}.{name}", pin) for name, pin in pins]
        else:
            settings.append((f"schedule.{key}", value))
    handle = _capi.wf_options_create()
    for key, value in settings:
        _capi.wf_options_set(handle, str(key), _to_text(value))
    return handle


def _items(name: str, mapping: object) -> Iterator[tuple[Any, Any]]:
    if isinstance(mapping, Mapping):
        yield from mapping.items()
    elif mapping is not None:
        raise Error(f"{name} must be a dict, and not {type_name(mapping)}")


def _to_text(value: object) -> str:
    if isinstance(value, (tuple, list)):
        return ",".join(map(_to_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def parse_schedule(text: str) -> dict[str, Any]:
    pairs = (pair.split("=", 1) for pair in text.split())
    return {key: _from_text(value) for key, value in pairs}


def _from_text(text: str) -> Any:
    if "," in text:
        return tuple(map(_from_text, text.split(",")))
    if text in ("true", "false"):
        return text == "true"
    return int(text) if text.removeprefix("-").isdigit() else text
