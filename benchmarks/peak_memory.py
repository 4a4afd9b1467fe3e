"""The peak memory of a command and all of its child processes."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Sequence
from os import PathLike

import psutil


def run_and_watch(command: Sequence[str | PathLike[str]]) -> int:
    """Run ``command``, and return the most bytes that were resident, sampled 50 times a second."""
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in tree))
            time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak


def own_peak() -> int:
    """The most bytes that this process has had resident."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
