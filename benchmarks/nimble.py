"""The peer: the paper's model in nimble, from the R script in `../shared/peers`."""

import json
import os
import subprocess
import sys
from pathlib import Path

from commands import ONE_THREAD, ROOT

SCRIPT = ROOT.parent / "shared" / "peers" / "fit_nimble.R"
ENVIRONMENT = ROOT / ".peers" / "nimble"


def available(environment: Path) -> bool:
    """Tell whether nimble can run, and say so if not."""
    if not (found := SCRIPT.exists() and environment.exists()):
        print("Skipping nimble: it needs ../shared/peers, and micromamba to install it.")
    return found


class Nimble:
    """The script, kept alive after its own run to sweep on request. It leaves `data/draws`."""

    def __init__(self, data: Path, environment: Path, warmup: int, draws: int) -> None:
        code = (
            f'source("{SCRIPT}"); write.table(samples, "{data}/draws", row.names=F, col.names=F); '
            'input <- file("stdin", "r"); cat("ready", fill=T); '
            "while (length(n <- readLines(input, 1))) { began <- cpu(); "
            "mcmc$run(as.integer(n), reset=F, resetMV=T); cat(cpu() - began, fill=T) }"
        )
        rscript = ("micromamba", "run", "-p", environment, "Rscript", "-e", code)
        command = map(str, (*rscript, data, 3, warmup, draws, data / "nimble.json"))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(list(command), env=os.environ | ONE_THREAD, **pipes)
        if "ready\n" not in self.process.stdout:
            sys.exit("nimble failed.")
        report = json.loads((data / "nimble.json").read_text())
        self.compiling = report["seconds"]["compile"]
        self.sweeps = round(1500 / report["ms_per_sweep"])

    def turn(self) -> float:
        """Give the processor seconds of a sweep."""
        print(self.sweeps, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline()) / self.sweeps

    def close(self) -> None:
        self.process.communicate()
