"""Tells a call that stays in the extension module from one that goes through Python."""

import sys


def python_calls_in(function, *args, **kwargs):
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    try:
        function(*args, **kwargs)
    finally:
        sys.setprofile(None)
    return calls
