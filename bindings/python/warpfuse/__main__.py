"""`python -m warpfuse info`"""

import argparse
import functools
from collections.abc import Callable

import numpy as np

from . import Device, Error, __version__, _capi, jit, negative
from ._device import device_names


def _or_why_not(describe: Callable[[], str], advice: str = "") -> str:
    try:
        return describe()
    except Error as error:
        return f"unavailable: {error}{advice}"


def _describe_device(name: str) -> str:
    return Device(name).description


def _try_compiler() -> str:
    """Opening the device looks for none, so only a call can tell."""
    jit(negative, device="cpu")(np.ones(1, np.float32))
    return "builds kernels for cpu"


def info() -> None:
    print(f"warpfuse  {__version__}")
    print(f"driver    {_or_why_not(_capi.wf_cuda_driver_info)}")
    advice = "\n          For this package, run: pip install 'warpfuse[cuda]'"
    print(f"NVRTC     {_or_why_not(_capi.wf_nvrtc_info, advice)}")
    print(f"C++       {_or_why_not(_try_compiler)}")
    for name in device_names():
        print(f"{name:<9} {_or_why_not(functools.partial(_describe_device, name))}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m warpfuse")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="show the driver, compilers and devices, and what to install")
    parser.parse_args()
    info()


if __name__ == "__main__":
    main()
