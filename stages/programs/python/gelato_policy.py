"""Runs a policy that is an ONNX file, or the function `act` of a Python file, for gelato's judge.

A request is the step and the number of rows as `u32`s. Each row is then `f32`s: its episode, its observation
and its last action. The reply is an action for each row.
"""

import inspect
import os
import runpy
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
# From an observation, the last action and a state, which is None at first, to an action and the next state.
Policy = Callable[[Array, Array, Any], tuple[Any, Any]]


def function(path: str, reading: int) -> Policy:
    act = runpy.run_path(path).get("act")
    if not callable(act):
        sys.exit("the file has no function `act`")
    if len(inspect.signature(act).parameters) > 1:
        return lambda observation, _, state: act(observation[:reading], state)
    return lambda observation, _, state: (act(observation[:reading]), None)


def graph(path: str, reading: int, width: int) -> Policy:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    first, *others = session.get_inputs()
    taken = first.shape[-1] if isinstance(first.shape[-1], int) else reading
    if taken not in (reading, width):
        sys.exit(f"its input `{first.name}` has {taken} columns, and a reading of the dataset has {reading}")

    def typed(values: Any, declared: Any) -> Any:
        kind = declared.type.removeprefix("tensor(").removesuffix(")")
        return np.asarray(values, "float32" if kind == "float" else kind)

    memories = [own for own in others if own.name != "previous_action"]
    zeros = [typed(np.zeros([n if isinstance(n, int) else 1 for n in own.shape]), own) for own in memories]
    if len(session.get_outputs()) <= len(memories):
        sys.exit("each further input is a state, so it needs an output after the action")

    def act(observation: Array, last_action: Array, state: Any) -> tuple[Any, Any]:
        inputs = {own.name: value for own, value in zip(memories, state or zeros, strict=True)}
        inputs |= {own.name: typed(last_action[None], own) for own in others if own not in memories}
        inputs[first.name] = typed(observation[:taken].reshape([1] * (len(first.shape) - 1) + [-1]), first)
        action, *rest = session.run(None, inputs)
        return action, rest[len(rest) - len(memories) :]

    return act


def main() -> None:
    path, (reading, width, actions) = sys.argv[1], map(int, sys.argv[2:])
    # What the policy prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    policy = function(path, reading) if path.endswith(".py") else graph(path, reading, width)
    states: dict[int, Any] = {}
    while header := sys.stdin.buffer.read(8):
        step, rows = np.frombuffer(header, "<u4").tolist()
        request = np.frombuffer(sys.stdin.buffer.read(4 * rows * (1 + width + actions)), "<f4")
        for row in request.reshape(rows, -1).copy():
            episode = int(row[0])
            state = states[episode] if step else None
            action, states[episode] = policy(row[1 : 1 + width], row[1 + width :], state)
            action = np.asarray(action, "<f4").reshape(-1)
            if action.size != actions or not np.isfinite(action).all():
                sys.exit(
                    f"the policy gave {action}, and an action of the dataset is {actions} finite numbers"
                )
            replies.write(action.tobytes())
        replies.flush()


if __name__ == "__main__":
    main()
