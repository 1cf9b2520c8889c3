"""What the benchmarks share: their arguments, and running gelato."""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("work", type=Path, help="a folder for data and the cache")
    parser.add_argument("--gelato", type=Path, default=Path("target/release/gelato"), help="the binary")
    return parser


def gelato(binary: Path, folder: Path, *args: str) -> str:
    command = [str(binary.absolute()), *args]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def stages(binary: Path, folder: Path, *args: str) -> dict[str, dict[str, Any]]:
    """Runs a pipeline, and gives what it says of each stage, by name."""
    report = json.loads(gelato(binary, folder, "run", "--json", "--cache-dir", ".gelato", *args))
    return {stage["name"]: stage for stage in report["stages"]}


def run(binary: Path, folder: Path, *args: str) -> dict[str, dict[str, Any]]:
    """The same, with only the metrics."""
    return {name: stage["metrics"] for name, stage in stages(binary, folder, *args).items()}
