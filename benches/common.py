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


def run(binary: Path, folder: Path, *args: str) -> dict[str, dict[str, Any]]:
    """The metrics of each stage, by name."""
    report = json.loads(gelato(binary, folder, "run", "--json", "--cache-dir", ".gelato", *args))
    return {stage["name"]: stage["metrics"] for stage in report["stages"]}
