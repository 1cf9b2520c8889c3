//! Logged steps, read from files or collected in the simulator.

mod actions;
mod collect;
mod gather;
mod goal;
mod origin;
mod settings;

use super::artifacts::WithGoal;
use super::metrics::{figure, metrics, score_clause};
use super::{Context, EnvUse, Facts, Input, InputMetrics, Kind, Metrics, Work};
use crate::data::read;
use crate::data::source::{Origin, Source};
use crate::data::{
    Actuator, ColumnNames, Dataset, Deadline, History, Loaded, Logs, Role, Schema, Spec, column_means,
    limits, listed, numbered_names,
};
use crate::envs::{Env, EnvId, Task};
use crate::error::hinted;
use crate::evaluate::choose_history;
use crate::memory;
use crate::nn::Monitor;
use crate::settings::{Problem, Settings as _, Values};
use anyhow::{Context as _, Result, ensure};
use gather::Gathered;
use serde_json::{Value, json};
use settings::HistoryLength;

pub use settings::{Settings, scoring_options};

/// A Gymnasium worker and its pipe take about this long for a step.
const SECONDS_A_PYTHON_STEP: f64 = 2e-4;

/// The summary shows the bounds of this many actions.
const ACTIONS_SHOWN: usize = 8;

/// A note names this many words of a category.
const WORDS_SHOWN: usize = 12;

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "dataset";
    const ABOUT: &str =
        "Logged steps, read from files or collected in the simulator. [Data](data.md) has the formats.";
    const REVISION: u32 = 3;
    const INPUTS: &[Input] = &[gather::BEHAVIOUR];
    type Settings = Settings;
    type Output = WithGoal;

    fn inputs(settings: &Settings, _: Option<&Env>) -> Vec<Input> {
        let replays = settings.sources().is_empty() && settings.collect.iter().any(|part| part.is_replay());
        if replays { Self::INPUTS.to_vec() } else { Vec::new() }
    }

    fn refresh(settings: &Values, _: &InputMetrics, metrics: &mut Metrics, notes: &mut [String]) {
        origin::rename(&Settings::from_values(settings), metrics, notes);
    }

    fn of_the_goal(settings: &Settings) -> &'static [&'static str] {
        settings.of_the_goal()
    }

    fn memory(settings: &Settings, columns: usize) -> f64 {
        memory::NUMBER * columns as f64 * settings.collect.iter().map(|part| part.steps as f64).sum::<f64>()
    }

    fn work(settings: &Settings, env: Option<&Env>) -> Option<Work> {
        let steps: usize = settings.collect.iter().map(|part| part.steps).sum();
        let in_python = settings.task.is_none() && env.is_some_and(|env| env.id.needs_python());
        (steps > 0 && in_python).then_some(Work { steps, seconds: steps as f64 * SECONDS_A_PYTHON_STEP })
    }

    fn env_use(settings: &Settings, env: &Env) -> EnvUse {
        let described = env.from_source || env.id.known().is_some();
        match settings.own_env() {
            Some(_) => EnvUse::None,
            None if settings.source.is_some() && described => EnvUse::Rules,
            None => EnvUse::Simulator,
        }
    }

    fn uses_device(_: &Settings, _: Option<&Env>) -> bool {
        false
    }

    fn declares_a_plant(settings: &Settings) -> bool {
        settings.declares_a_plant()
    }

    fn origins(settings: &Settings) -> Vec<Origin> {
        settings.sources().iter().filter_map(Source::origin).collect()
    }

    fn awaits_download(settings: &Settings) -> bool {
        settings.sources().iter().any(|source| source.paths().is_ok_and(|paths| paths.is_empty()))
    }

    fn prepare(settings: &Settings, monitor: &dyn Monitor) -> Result<()> {
        settings.sources().iter().try_for_each(|source| source.fetch(&settings.remote(), monitor))
    }

    fn check(settings: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        settings.check_goal()?;
        if settings.sources().is_empty() {
            return check_collect(settings, settings.own_env().as_ref().or(facts.env));
        }
        let known = facts.env.and_then(|env| env.id.known()).map(|(spec, _)| spec);
        let blame = |setting| move |error: anyhow::Error| Problem::new(setting, error);
        let (options, mut spec) = (settings.read_options(None)?, None);
        for source in settings.sources() {
            // A file that cannot be read fails the stage, which says why.
            let found = source
                .paths()
                .map_err(blame("source"))?
                .first()
                .and_then(|path| read::peek(path, &options).ok());
            let found = found
                .map(|found| settings.settle(found, known.as_ref()))
                .transpose()
                .map_err(blame("discrete"))?;
            if let Some((env, own)) = facts.env.zip(known.as_ref()) {
                found
                    .iter()
                    .try_for_each(|found| gather::check_shapes(found, env, own))
                    .map_err(blame("env"))?;
                if let Some(EnvId::Locomotion(task)) =
                    source.origin().and_then(|origin| EnvId::parse(&origin.env)).filter(|id| *id != env.id)
                {
                    return Err(Problem::new(
                        "env",
                        format!("the data is of `{task}`, but `env` is `{}`", env.id),
                    ));
                }
            }
            spec = spec.filter(|earlier: &Spec| !earlier.is_discrete()).or(found);
        }
        Ok(spec)
    }

    fn run(settings: &Settings, context: &Context) -> Result<(WithGoal, Metrics)> {
        let Gathered { all, origin, parts, read_from } = match settings.own_env() {
            Some(task) => gather::collect(settings, &task, context),
            None if settings.sources().is_empty() => {
                gather::collect(settings, context.simulated_env()?, context)
            }
            None => gather::read(settings, context),
        }?;
        let Loaded {
            mut logs,
            spec,
            baseline,
            notes,
            names,
            words,
            time_step,
            time_unit,
            unused_columns,
            missing_cells,
            lines,
            simulator_states,
            ..
        } = all;
        notes.iter().for_each(|note| context.monitor.note(note));
        for (column, own) in &words {
            context.monitor.note(&format!("`{column}` is a category: {}", listed(own, WORDS_SHOWN)));
        }

        let all_names = match spec.frame() {
            Some(_) => {
                ColumnNames { observations: Vec::new(), actions: numbered_names("action", spec.action_dim()) }
            }
            None => names.clone().unwrap_or_else(|| ColumnNames::numbered(&spec)),
        };
        let exogenous = settings.exogenous(&all_names)?;
        let computes_rewards = settings.computes_reward();
        if computes_rewards {
            logs.rewards.to_mut().fill(0.0);
        }
        let spec = settings.with_choices(spec, &all_names.actions, &words)?;
        let coding =
            actions::coding(settings, &spec, &logs, (&all_names.actions, lines.is_some()), context.monitor)?;
        let (bounds, frame) = (coding.bounds(&logs), spec.frame());
        let stacked = |logs: Logs, steps: usize| {
            let history = History { steps, bounds: &bounds };
            if steps > 0 {
                limits::check_size(logs.steps(), history.width(spec.obs_dim()))
                    .context("`history` makes the data too large")?;
                let numbers = logs.steps() * history.width(spec.obs_dim());
                memory::check(
                    memory::NUMBER * numbers as f64,
                    "the data with its `history`",
                    "lower `history`",
                )?;
            }
            let rule = context.env.and_then(|env| env.id.rule());
            let mut dataset = Dataset::new(history.apply(logs), coding.clone(), rule)?.seeing(frame);
            dataset.about.history = steps;
            (dataset.about.exogenous, dataset.about.computes_rewards) = (exogenous.clone(), computes_rewards);
            Ok(dataset)
        };
        ensure!(
            frame.is_none() || settings.history == HistoryLength::Steps(0),
            hinted(
                format!("`history` stacks vectors, and the data has {}", spec.observations),
                "stack the frames as channels"
            )
        );
        let history = match settings.history {
            HistoryLength::Steps(steps) => steps,
            HistoryLength::Chosen(_) => {
                let steps =
                    choose_history(&|steps| stacked(logs.clone(), steps), &context.device, context.monitor)?;
                context.monitor.note(&format!("`history = \"auto\"` came to {steps}"));
                steps
            }
        };
        let mut dataset = stacked(logs, history)?;
        dataset.about.simulator_states = simulator_states;
        let predicted = || (0..all_names.observations.len()).filter(|col| !exogenous.contains(col));
        dataset.about.flags = predicted().filter(|&col| dataset.is_a_flag(col)).collect();
        dataset.about.deadline =
            settings.deadline.then(|| Deadline::find(&dataset.logs, predicted())).flatten();
        if let Some(Deadline { column, last, .. }) = dataset.about.deadline {
            context.monitor.note(&format!(
                "episodes stop when `{}` is {last}, so policies are trained to earn nothing after that; \
                 set `deadline = false` if the task goes on",
                all_names.observations[column]
            ));
        }
        let dataset =
            settings.with_goal(dataset, (&all_names, &words, &unused_columns), baseline, context.monitor)?;
        // It lies beside the files, so that names alone never make later stages run again.
        let schema = Schema { time_unit, ..Schema::new(&dataset, names, time_step).with_words(&words) };

        let logs = &dataset.logs;
        let mut metrics = metrics(json!({
            "steps": logs.steps(),
            "transitions": (0..logs.steps()).filter(|&row| logs.usable(row)).count(),
            "episodes": logs.episodes().len(),
            "obs_dim": logs.observations.cols(),
            "action_dim": spec.action_dim(),
            "discrete": coding.actuators().iter().all(Actuator::is_discrete),
            "terminals": logs.terminals(),
            "mean_return": logs.mean_return(),
            "frame": frame,
            "obs_mean": frame.is_none().then(|| column_means(&logs.observations)),
            "action_mean": column_means(&logs.actions),
            "action_low": bounds.low,
            "action_high": bounds.high,
            "obs_columns": frame.is_none().then(|| schema.policy_inputs(history)),
            "history": history,
            "action_columns": schema.names_of(Role::Action),
            "schema": schema,
            "unused_columns": unused_columns,
            "missing_cells": missing_cells,
            "lines": lines.map(|lines| lines.metric()),
            "read_from": read_from,
            "origin": origin,
            "sources": parts,
        }));
        metrics.extend(
            context
                .env
                .and_then(|env| env.normalised_score(logs.mean_return()))
                .map(|score| ("normalized_score".into(), score.into())),
        );
        if !dataset.goal.limits.is_empty() {
            metrics.insert("limits".into(), json!(dataset.logged_limits()));
        }
        if settings.baseline.is_some() {
            let steps = dataset.rows(|row| dataset.is_settled(row)).len();
            metrics.insert(
                "baseline".into(),
                json!({"steps": steps, "recovery_steps": dataset.recovery_steps(), "mean_return": dataset.baseline_logs().mean_return()}),
            );
        }
        Ok((WithGoal(dataset), metrics))
    }

    fn summary(m: &Value) -> String {
        let totals = |m: &Value| {
            format!(
                "{} steps in {} episodes, mean return {}",
                m["steps"],
                m["episodes"],
                figure(&m["mean_return"])
            )
        };
        let mut lines =
            vec![totals(m) + &score_clause(m), m["origin"].as_str().unwrap_or_default().to_owned()];
        let parts = m["sources"].as_array().filter(|parts| parts.len() > 1).into_iter().flatten();
        lines.extend(
            parts.map(|part| format!("  {}: {}", part["name"].as_str().unwrap_or_default(), totals(part))),
        );
        let names: Vec<&str> =
            m["action_columns"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let [low, high] = ["action_low", "action_high"].map(|side| {
            let edges = m[side].as_array().into_iter().flatten().filter_map(Value::as_f64);
            let edges = edges.take(ACTIONS_SHOWN).map(|edge| (edge as f32).to_string());
            edges.chain((names.len() > ACTIONS_SHOWN).then(|| "…".to_owned())).collect::<Vec<_>>().join(", ")
        });
        let discrete = if m["discrete"] == true { "discrete " } else { "" };
        lines.push(format!("{discrete}actions from [{low}] to [{high}]: {}", listed(&names, ACTIONS_SHOWN)));
        if let Some(baseline) = m.get("baseline") {
            let (steps, mean) = (&baseline["steps"], figure(&baseline["mean_return"]));
            let recovery = match baseline["recovery_steps"].as_u64() {
                Some(count @ 1..) => {
                    format!(", without the {count} in which it recovers from each manual move")
                }
                _ => String::new(),
            };
            lines.push(format!("the baseline has a mean return of {mean}, over {steps} steps{recovery}"));
        }
        for limit in m["limits"].as_array().into_iter().flatten() {
            let kept = if limit["built_in"] == true { "built into the policy" } else { "trained for" };
            let percent = figure(&json!(100.0 * limit["logged_violation_rate"].as_f64().unwrap_or(0.0)));
            let text = limit["limit"].as_str().unwrap_or_default();
            lines.push(format!("`{text}` is {kept}; the logs break it on {percent}% of their steps"));
        }
        lines.join("\n")
    }
}

fn check_collect(settings: &Settings, env: Option<&Env>) -> Result<Option<Spec>, Problem> {
    let known = env.and_then(|env| env.id.known()).map(|(spec, _)| spec);
    check_parts(settings, env, known.as_ref()).map_err(|error| Problem::new("collect", error))?;
    let Some(frame) = settings.frames.map(Task::frame) else { return Ok(known) };
    if !env.is_some_and(|env| matches!(env.id, EnvId::Task(_))) {
        return Err(Problem::new(
            "frames",
            hinted(
                "only the tasks in the plane, such as `detour`, are rendered",
                "save other frames as arrays, and set `source`",
            ),
        ));
    }
    limits::check_cells(settings.collect.iter().map(|part| part.steps).sum(), frame.size())
        .map_err(|error| Problem::new("frames", format!("the data would be too large: {error}")))?;
    Ok(known.map(|spec| spec.seeing(Some(frame))))
}

fn check_parts(settings: &Settings, env: Option<&Env>, known: Option<&Spec>) -> Result<()> {
    ensure!(
        !settings.collect.is_empty(),
        hinted("there is no data", "set `source` to a file, or `collect` to behaviour policies")
    );
    ensure!(env.is_some(), hinted("collecting needs a simulator", "set `env`"));
    for part in &settings.collect {
        ensure!(
            (1..=limits::MAX_ROWS).contains(&part.steps),
            "`steps` must be from 1 to {}, not {}",
            limits::MAX_ROWS,
            part.steps
        );
        if !part.is_replay() {
            let behaviour = part.behaviour()?;
            known.iter().try_for_each(|spec| behaviour.check(spec))?;
        }
    }
    Ok(())
}
