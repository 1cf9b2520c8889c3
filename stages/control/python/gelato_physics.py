"""Hopper, Walker2d and HalfCheetah with the physics and rewards that D4RL was logged under.

MuJoCo has since changed how it weighs a capsule, and how it adds contact margins. Both are
undone by editing the model that Gymnasium ships.
"""

import functools
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import mujoco
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

TASKS = {
    "hopper": ("Hopper-v5", "hopper.xml"),
    "walker2d": ("Walker2d-v5", "walker2d.xml"),
    "halfcheetah": ("HalfCheetah-v5", "half_cheetah.xml"),
}
DENSITY = 1000.0


def capsule(model: Any, geom: int) -> tuple[float, Array, Array]:
    """Mass, centre and inertia in the body's frame, as of a cylinder one radius longer."""
    radius, half_length = model.geom_size[geom][:2]
    length = 2 * half_length + radius
    mass = DENSITY * np.pi * radius**2 * length
    across = mass * (3 * radius**2 + length**2) / 12
    rotation = np.zeros((3, 3))
    mujoco.mju_quat2Mat(rotation.ravel(), model.geom_quat[geom])
    inertia = rotation @ np.diag([across, across, mass * radius**2 / 2]) @ rotation.T
    return mass, model.geom_pos[geom], inertia


def inertial(model: Any, body: int) -> tuple[float, Array, Array]:
    """A body's capsules combined about their common centre, by the parallel axis theorem."""
    parts = [capsule(model, int(geom)) for geom in np.flatnonzero(model.geom_bodyid == body)]
    mass = sum(part[0] for part in parts)
    centre = np.sum([m * position for m, position, _ in parts], axis=0) / mass
    inertia = np.zeros((3, 3))
    for m, position, own in parts:
        arm = position - centre
        inertia += own + m * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    return mass, centre, inertia


def numbers(values: Any) -> str:
    return " ".join(repr(float(value)) for value in np.ravel(values))


@functools.cache
def restored_model(task: str) -> str:
    root = ET.parse(Path(gym.__file__).parent / "envs/mujoco/assets" / TASKS[task][1]).getroot()
    compiler = next(root.iter("compiler"))
    total_mass = compiler.attrib.pop("settotalmass", None)
    model = mujoco.MjModel.from_xml_string(ET.tostring(root, encoding="unicode"))
    bodies = [(body, inertial(model, model.body(body.get("name")).id)) for body in root.iter("body")]
    scale = float(total_mass) / sum(part[0] for _, part in bodies) if total_mass else 1.0
    for body, (mass, centre, inertia) in bodies:
        entries = inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        ET.SubElement(
            body,
            "inertial",
            pos=numbers(centre),
            mass=numbers(scale * mass),
            fullinertia=numbers(scale * entries),
        )
    compiler.set("inertiafromgeom", "false")
    if task == "hopper":
        next(geom for geom in root.iter("geom") if geom.get("name") == "floor").set("margin", "0")
    return ET.tostring(root, encoding="unicode")


class PaidOnFalling(gym.Wrapper[Any, Any, Any, Any]):
    """D4RL's tasks pay the bonus for staying up on the falling step too. Version 5 does not."""

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, fell, truncated, info = self.env.step(action)
        return observation, float(reward) + float(fell), fell, truncated, info


def make(task: str) -> gym.Env[Any, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.xml"
        path.write_text(restored_model(task))
        return PaidOnFalling(gym.make(TASKS[task][0], xml_file=str(path), disable_env_checker=True))
