"""Prints rliable's summary of a report's cell, and what TensorBoard reads from a folder of events."""

import json
import sys
from pathlib import Path

import numpy as np
from rliable import library, metrics
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

np.random.seed(0)
scores = np.array([[result["value"]] for result in json.loads(Path(sys.argv[1]).read_text())["results"]])
centres, ends = library.get_interval_estimates(
    {"all": scores}, lambda x: np.array([metrics.aggregate_mean(x), metrics.aggregate_iqm(x)]), reps=10_000
)
found = {"std": scores.std(ddof=1), "events": {}}
for name, centre, (low, high) in zip(["mean", "iqm"], centres["all"], ends["all"].T, strict=True):
    found |= {name: centre, f"{name}_low": low, f"{name}_high": high}
for run in Path(sys.argv[2]).iterdir():
    events = EventAccumulator(str(run)).Reload()
    for tag in events.Tags()["scalars"]:
        found["events"][tag] = [(event.step, event.value) for event in events.Scalars(tag)]
print(json.dumps(found))
