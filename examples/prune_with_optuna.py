"""Tunes the model's learning rate with Optuna, which stops a trial whose reconstruction lags the others'.

    python prune_with_optuna.py pipelines/demo.toml

It needs `pip install optuna`. A pruned trial leaves a checkpoint, which `gelato cache gc` removes.
"""

import argparse

import optuna

import gelato

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pipeline")
parser.add_argument("--trials", type=int, default=10)
args = parser.parse_args()


def objective(trial: optuna.Trial) -> float:
    def report(event: gelato.Event) -> None:
        if (event.stage, event.curve) == ("model", "reconstruction"):
            assert event.value is not None and event.step is not None
            trial.report(event.value, event.step)
            if trial.should_prune():
                raise optuna.TrialPruned

    rate = trial.suggest_float("learning_rate", 1e-5, 1e-2, log=True)
    pipeline = gelato.Pipeline(args.pipeline, {"model.learning_rate": rate}, progress=False)
    return float(pipeline.run(until="model", callback=report)["model"].metrics["one_step_error"])


study = optuna.create_study(
    sampler=optuna.samplers.TPESampler(seed=0), pruner=optuna.pruners.MedianPruner(n_startup_trials=2)
)
study.optimize(objective, n_trials=args.trials)
for trial in study.trials:
    print(f"{trial.params['learning_rate']:.2e} {trial.state.name.lower()} at step {trial.last_step}")
print(f"the best is {study.best_params['learning_rate']:.2e}, with an error of {study.best_value:.3f}")
