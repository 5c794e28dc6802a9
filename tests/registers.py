"""Prints each CUDA kernel's registers, stack and spills, from a build's log with `-Xptxas=-v`."""

import argparse
import re
import subprocess
from pathlib import Path
from typing import NamedTuple


class Kernel(NamedTuple):
    symbol: str
    architecture: str
    registers: int
    stack: int
    spill_stores: int
    spill_loads: int


def kernels_in(log: str) -> list[Kernel]:
    _, *parts = re.split(r"Compiling entry function '(\w+)' for '(\w+)'", log)
    return [_kernel(*parts[k : k + 3]) for k in range(0, len(parts), 3)]


def _kernel(symbol: str, architecture: str, report: str) -> Kernel:
    """The report goes on to the functions that the kernel calls, whose spills count too."""

    def numbers(unit: str) -> list[int]:
        return [int(number) for number in re.findall(rf"(\d+) {unit}", report)]

    stack = max(numbers("bytes (?:stack frame|cumulative stack size)"))
    spills = (sum(numbers(f"bytes spill {way}")) for way in ("stores", "loads"))
    return Kernel(symbol, architecture, numbers("registers")[0], stack, *spills)


def short_names(symbols: list[str]) -> list[str]:
    demangled = subprocess.check_output(["c++filt", "--no-params", *symbols], text=True)
    names = re.sub(
        r"(\w+|\(anonymous namespace\))::", "", re.sub(r"(?m)^(?=.*_wide::)", "wide ", demangled)
    )
    return names.replace(" >", ">").splitlines()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    log = parser.parse_args().log
    kernels = kernels_in(log.read_text(errors="replace"))
    if not kernels:
        raise SystemExit(f"{log} has no report from ptxas; was nvcc found?")
    row = "{:8}{:>10}{:>8}{:>14}{:>13}  {}".format
    print(row("", "registers", "stack", "spill stores", "spill loads", "kernel"))
    names = short_names([kernel.symbol for kernel in kernels])
    for name, kernel in sorted(zip(names, kernels, strict=True)):
        print(row(*kernel[1:], name))
    spilling = sum(kernel.spill_stores > 0 for kernel in kernels)
    print(f"{spilling} of {len(kernels)} kernels spill. Stack and spills are in bytes.")


if __name__ == "__main__":
    main()
