"""Trains Stable-Baselines3's SAC inside a pipeline's model, and writes its actor as a policy file.

    python train_in_model.py pipelines/demo.toml sb3.safetensors

It needs `pip install stable-baselines3`. A stage with `kind = "import"` then scores or judges the file.
A name that ends in `.onnx` gets the actor as ONNX, which needs `onnx` too.
"""

import argparse

import torch
from stable_baselines3 import SAC

import gelato

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pipeline")
parser.add_argument("out")
parser.add_argument("--steps", type=int, default=10_000)
args = parser.parse_args()

model = gelato.Pipeline(args.pipeline).run(until="penalty").model()
# Short episodes from any logged state keep the model's errors from adding up.
env = model.env(penalty_weight=1.0, starts="anywhere", max_steps=5)
agent = SAC(
    "MlpPolicy", env, learning_rate=1e-3, gamma=0.97, tau=0.02, policy_kwargs={"net_arch": [64, 64]}, seed=0
)
agent.learn(args.steps)

if args.out.endswith(".onnx"):
    # The actor gives actions in [-1, 1], and the judge takes them in the data's units.
    unscale = torch.nn.Linear(len(model.action_low), len(model.action_low))
    unscale.weight.data = torch.diag(torch.tensor(model.action_high - model.action_low) / 2)
    unscale.bias.data = torch.tensor(model.action_high + model.action_low) / 2
    actor = torch.nn.Sequential(agent.actor.latent_pi, agent.actor.mu, torch.nn.Tanh(), unscale)
    torch.onnx.export(actor, (torch.zeros(1, len(model.obs_columns)),), args.out, dynamo=False)
else:
    layers = [layer for layer in agent.actor.latent_pi if isinstance(layer, torch.nn.Linear)] + [
        agent.actor.mu
    ]
    gelato.save_policy(args.out, layers, action_low=model.action_low, action_high=model.action_high)
