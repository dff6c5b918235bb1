"""The time and peak memory of a command or a call, in a process of its own. Linux only."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

# `ru_maxrss` starts from the parent's peak, and VmHWM does not.
_REPORT = r"""
import atexit, re, sys
def report():
    peak = re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]
    print(clock() - start, int(peak) / 1024, file=sys.stderr)
atexit.register(report)
"""


def time_command(arguments: Sequence[object], cpu: bool, **options: Any) -> str:
    """The whole of `toolkit ARGUMENTS`, with Python's start and end."""
    clock = (lambda: os.times().children_user + os.times().children_system) if cpu else time.perf_counter
    start = clock()
    _, megabytes = _run("from toolkit.cli import main", "main()", arguments, cpu, options)
    return _cell(clock() - start, megabytes)


def time_call(call: str, cpu: bool, **options: Any) -> str:
    """A call of the Python API, once that is imported."""
    return _cell(*_run("from toolkit import *; from evaluation import *", call, (), cpu, options))


def _run(imports: str, call: str, arguments: Sequence[object], cpu: bool, options: Any) -> list[float]:
    clock = f"from time import {'process_time' if cpu else 'perf_counter'} as clock"
    code = f"{clock}; {imports}{_REPORT}start = clock(); {call}"
    child = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, **options)
    assert child.returncode == 0, child.stderr.decode()
    return list(map(float, child.stderr.split()[-2:]))


def _cell(seconds: float, megabytes: float) -> str:
    return f"{seconds:.{3 if seconds < 0.1 else 2 if seconds < 10 else 0}f} s, {megabytes:,.0f} MB"
