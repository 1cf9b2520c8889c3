"""What the benchmarks share: their arguments, running gelato, and installing the peers."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

PEERS = [
    *["d3rlpy==2.8.1", "faiss-cpu==1.16.1", "jax==0.10.2", "safetensors==0.8.0", "stochman==0.3.0"],
    "torch==2.16.0",
]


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


def peers(work: Path) -> Path:
    """The Python of an environment that has the peers, which the first call installs."""
    python = work.absolute() / "peers/bin/python"
    if not (work / "peers/ready").exists():
        subprocess.run([sys.executable, "-m", "venv", work / "peers"], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
        (work / "peers/ready").touch()
    return python


def run_module(python: Path, module: str, *arguments: object) -> str:
    """What a module of this folder prints, on one core of another environment."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(Path(__file__).parent.absolute())}
    return subprocess.check_output([python, "-m", module, *map(str, arguments)], env=environment, text=True)


def rival(work: Path, name: str, dataset: Path, policy: Path, budget: str) -> dict[str, float]:
    """Trains one of d3rlpy's algorithms on one core, and gives its figures."""
    printed = run_module(peers(work), "peers.offline", name, dataset, policy, budget)
    figures: dict[str, float] = json.loads(printed.splitlines()[-1])
    return figures
