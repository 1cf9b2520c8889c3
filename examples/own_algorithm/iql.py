"""d3rlpy's IQL as a stage of a gelato pipeline. It needs `pip install d3rlpy`."""

import d3rlpy
import torch

import gelato

job = gelato.stage.job()
data = job.transitions()
mean, std = data["observations"].mean(axis=0), data["observations"].std(axis=0) + 1e-3
low, high = data["actions"].min(axis=0), data["actions"].max(axis=0)
logs = d3rlpy.dataset.MDPDataset(
    (data["observations"] - mean) / std,
    2 * (data["actions"] - low) / (high - low) - 1,
    data["rewards"],
    data["terminals"],
    data["timeouts"],
)

d3rlpy.seed(job.seed)
steps = job.settings["steps"]
iql = d3rlpy.algos.IQLConfig(expectile=job.settings["expectile"]).create()
no_files = d3rlpy.logging.NoopAdapterFactory()
[(_, losses)] = iql.fit(logs, steps, steps, logger_adapter=no_files, show_progress=False)

# Its actor is an MLP with ReLU and a tanh at the end, which is what a policy file holds.
layers = [layer for layer in iql.impl.policy.modules() if isinstance(layer, torch.nn.Linear)]
file = job.output / "policy.safetensors"
gelato.save_policy(file, layers, obs_mean=mean, obs_std=std, action_low=low, action_high=high)
job.save_metrics({"critic_loss": losses["critic_loss"]})
