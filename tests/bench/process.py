"""Time a whole process and take its peak memory.

A child inherits its parent's peak, so this file also runs itself as a small launcher: process.py SECONDS COMMAND...
"""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

Command = list[str | os.PathLike[str]]


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int
    status: int
    stopped: bool  # at the time cap, which makes `seconds` a lower bound
    errors: str

    def check(self) -> "Usage":
        if self.status:
            raise RuntimeError("past the time cap" if self.stopped else self.errors.strip() or f"exit {self.status}")
        return self


def measure(command: Command, cap_seconds: int = 600) -> Usage:
    launcher = [sys.executable, "-I", "-S", __file__, str(cap_seconds)]
    done = subprocess.run([*launcher, *command], capture_output=True, text=True, errors="replace", check=True)
    seconds, peak_bytes, status = json.loads(done.stdout)
    return Usage(seconds, peak_bytes, status, status == -signal.SIGKILL and seconds >= cap_seconds, done.stderr)


def best_of(count: int, command: Command, cap_seconds: int = 600, patience_seconds: float = 2) -> Usage:
    """The fastest of up to `count` runs. Once `patience_seconds` are spent, noise matters little, and none is added."""
    runs = [measure(command, cap_seconds)]
    while len(runs) < count and not runs[-1].status and sum(run.seconds for run in runs) < patience_seconds:
        runs.append(measure(command, cap_seconds))
    return runs[-1] if runs[-1].status else min(runs, key=lambda run: run.seconds)


def launch(cap_seconds: int, command: list[str]) -> None:
    start = time.perf_counter()
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=silence)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.alarm(cap_seconds)
    _, status, usage = os.wait4(child, 0)
    signal.alarm(0)
    print(json.dumps([time.perf_counter() - start, usage.ru_maxrss * 1024, os.waitstatus_to_exitcode(status)]))


if __name__ == "__main__":
    launch(int(sys.argv[1]), sys.argv[2:])
