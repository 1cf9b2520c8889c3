"""The tasks of `trust.py`: where each one's logs come from, and how a policy is scored on it."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import common
import numpy as np
import scores
import simulators
from safetensors.numpy import load_file
from simulators import Reactor, Simulator

REACTORS = {
    "reactor": partial(Reactor),
    "reactor-noiseless": partial(Reactor, noisy=False),
    "reactor-hidden": partial(Reactor, shows_feed=False),
}
# Logs of the policies in the data's folder, and of the bundled ones. Random actions are the same in both.
LOCOMOTION = {
    "given": scores.TASKS,
    "bundled": [name if name.endswith("-r") else f"{name}-bundled" for name in scores.TASKS],
}
NEORL = ["DMSD", "SafetyHalfCheetah", "RandomFrictionHopper"]
OUTSIDE = [*dict.fromkeys([*LOCOMOTION["given"], *LOCOMOTION["bundled"], *NEORL])]
NAMES = [*OUTSIDE, "demo", "Pendulum", "furnace", "furnace+history", *REACTORS, "reactor-hidden+history"]


@dataclass
class Task:
    # The settings of its `dataset` stage.
    dataset: dict[str, object]
    simulator: Simulator
    # The returns that score 0 and 100. Where none are published, the logs score 0, and 100 is as far above
    # them as their own return is from 0.
    reference: tuple[float, float] | None = None
    # For one long series, the steps of the simulator's episode.
    steps: int | None = None
    episodes: int = 20


class Tasks:
    """Makes each task's logs in `work`, once. `data` holds `policies/` and `neorl2/`."""

    def __init__(self, binary: Path, work: Path, data: Path) -> None:
        self.binary, self.work, self.data = binary, work.absolute(), data.absolute()

    def task(self, name: str) -> Task:
        name, _, history = name.partition("+")
        task = self.locomotion(name) if name[:2] in scores.ENVS else self.other(name)
        if history:
            task.dataset["history"] = "auto"
        return task

    def locomotion(self, name: str) -> Task:
        body, data, *is_bundled = name.split("-")
        (env, least, most), source = scores.ENVS[body], []
        for behaviour in scores.BEHAVIOURS[data]:
            logs = f"{env}-{behaviour}"
            policy = logs if is_bundled else str(self.data / f"policies/{logs}.safetensors")
            policy = behaviour if behaviour == "random" else policy
            source.append(self.collected("-".join([logs, *is_bundled]), env, policy, scores.STEPS))
        return Task({"source": source}, simulators.locomotion(env), (least, most))

    def other(self, name: str) -> Task:
        table = self.work / f"{name}.csv"
        match name:
            case "DMSD":
                source = str(self.data / "neorl2/dmsd.npz")
                return Task({"source": source}, simulators.TwoMasses, (30.60, 849.51), episodes=200)
            case "SafetyHalfCheetah":
                source = str(self.data / "neorl2/safety-halfcheetah.npz")
                return Task({"source": source}, simulators.safety_halfcheetah(), (-283, 2507))
            case "RandomFrictionHopper":
                source = str(self.data / "neorl2/friction-hopper.npz")
                return Task({"source": source}, simulators.friction_hopper(), (-3, 503), episodes=50)
            case "demo":
                source = self.collected(name, "detour", "detour-walker", 20_000)
                return Task({"source": source}, simulators.Detour, episodes=100)
            case "Pendulum":
                source = self.collected(name, "gym:Pendulum-v1", "random", 20_000)
                return Task({"source": source}, simulators.pendulum, episodes=100)
            case "furnace":
                if not table.exists():
                    simulators.write_furnace_log(table, 20_000)
                columns = {"columns.obs": ["temp"], "columns.action": ["valve"], "columns.time": "time"}
                settings = {"source": str(table), "reward": "-abs(next(temp) - 65)", "missing": "split"}
                return Task({**settings, **columns}, simulators.Furnace, steps=500)
        reactor = REACTORS[name](0)
        if not table.exists():
            table.write_text(simulators.reactor_log(reactor, 30_000))
        observed = ["conc", "temp", "setpoint", "feed"][: reactor.shown]
        columns = {"columns.obs": observed, "columns.action": ["coolant"]}
        return Task({"source": str(table), **columns}, REACTORS[name], steps=1000)

    def collected(self, name: str, env: str, policy: str, steps: int) -> str:
        """Logs in a file of their own, so that a run on them knows nothing of the simulator."""
        path = self.work / f"{name}.npz"
        if not path.exists():
            file = path.with_suffix(".toml")
            file.write_text(
                f"env = {json.dumps(env)}\n[stages.dataset]\ncollect = {scores.collect([policy], steps)}"
            )
            folder = common.stages(self.binary, self.work, file.name, "--threads=1")["dataset"]["path"]
            stored = load_file(f"{folder}/dataset.safetensors")
            np.savez(
                path,
                observations=stored["observations"],
                actions=stored["actions"],
                rewards=stored["rewards"],
                next_observations=np.concatenate([stored["observations"], stored["finals"]])[
                    stored["successors"]
                ],
                terminals=stored["endings"] == 1,
                timeouts=stored["endings"] == 2,
            )
        return str(path)
