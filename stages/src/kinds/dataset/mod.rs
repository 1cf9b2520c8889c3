//! Logged steps, read from files or collected in the simulator.

mod actions;
mod collect;
mod gather;
mod goal;
mod metrics;
mod origin;
mod run_log;
mod settings;

use super::artifacts::WithGoal;
use super::{Context, Kind};
use anyhow::{Result, bail, ensure};
use collect::Collect;
use gather::Gathered;
use gelato_base::error::hinted;
use gelato_base::memory;
use gelato_base::monitor::Monitor;
use gelato_base::settings::{Problem, Settings as _, Values};
use gelato_control::envs::{Env, EnvId, Task};
use gelato_control::{Dataset, Deadline, Role, Schema, add_known_futures};
use gelato_engine::kind::{self, EnvUse, Facts, Input, InputMetrics, Traits, Work};
use gelato_evidence::diagnose::choose_history;
use gelato_logs::source::{Origin, Source};
use gelato_logs::{Actuator, ColumnNames, Loaded, Spec, column_means, limits, listed, numbered_names, read};
use metrics::{Baseline, Totals};
use settings::HistoryLength;

pub use metrics::Metrics;
pub use run_log::{TRIAL_COLUMNS, other_columns, read_run_log};
pub use settings::{Settings, known_ahead, scoring_options};

/// A Gymnasium worker and its pipe take about this long for a step.
const SECONDS_A_PYTHON_STEP: f64 = 2e-4;

/// A note names this many words of a category.
const WORDS_SHOWN: usize = 12;

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "dataset";
    const ABOUT: &str =
        "Logged steps, read from files or collected in the simulator. [Data](data.md) has the formats.";
    const REVISION: u32 = 4;
    const INPUTS: &[Input] = &[gather::BEHAVIOUR, gather::INCUMBENT, gather::EARLIER];
    type Settings = Settings;
    type Output = WithGoal;
    type Metrics = Metrics;

    fn inputs(settings: &Settings, _: Option<&Env>) -> Vec<Input> {
        let collects =
            |is: fn(&Collect) -> bool| settings.sources().is_empty() && settings.collect.iter().any(is);
        let wanted = [collects(Collect::is_replay), collects(Collect::is_incumbent), collects(|_| true)];
        Self::INPUTS.iter().zip(wanted).filter_map(|(input, is_wanted)| is_wanted.then_some(*input)).collect()
    }

    fn refresh(settings: &Values, _: &InputMetrics, metrics: &mut kind::Metrics, notes: &mut [String]) {
        origin::rename(&Settings::from_values(settings), metrics, notes);
    }

    fn traits(settings: &Settings) -> Traits {
        Traits {
            side_settings: settings.of_the_goal(),
            declares_a_plant: settings.declares_a_plant(),
            computes_reward: settings.computes_reward(),
            reads_logs: settings.sources().iter().any(|source| matches!(source, Source::Local(_))),
            ..Traits::default()
        }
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

    fn origins(settings: &Settings) -> Vec<Origin> {
        settings.sources().into_iter().filter_map(Source::origin).collect()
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
        let Gathered { mut all, origin, parts, read_from, rounds } = match settings.own_env() {
            Some(task) => gather::collect(settings, &task, context),
            None if settings.sources().is_empty() => {
                gather::collect(settings, context.simulated_env()?, context)
            }
            None => gather::read(settings, context),
        }?;
        let foreseen = add_known_futures(&mut all, &settings.ahead)?;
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
        let mut exogenous = settings.exogenous(&all_names)?;
        if let Some(&col) = foreseen.iter().find(|col| !exogenous.contains(col)) {
            let message =
                format!("`ahead` names `{}`, which the actions may move", all_names.observations[col]);
            bail!(hinted(message, "if they do not, list it in `columns.exogenous`"));
        }
        let ahead =
            Vec::from_iter(all_names.observations.len() - foreseen.len()..all_names.observations.len());
        exogenous.extend(&ahead);
        let computes_rewards = settings.computes_reward();
        if computes_rewards {
            settings.check_successors(&logs)?;
            logs.rewards.to_mut().fill(0.0);
        }
        let spec = settings.with_choices(spec, &all_names.actions, &words)?;
        let coding =
            actions::coding(settings, &spec, &logs, (&all_names.actions, lines.is_some()), context.monitor)?;
        let (bounds, frame) = (coding.bounds(&logs), spec.frame());
        ensure!(
            frame.is_none() || settings.history == HistoryLength::Steps(0),
            hinted(
                format!("`history` stacks vectors, and the data has {}", spec.observations),
                "stack the frames as channels"
            )
        );
        let rule = context.env.and_then(|env| env.id.rule());
        let mut dataset = Dataset::new(logs, coding.clone(), rule)?.in_rounds(rounds).seeing(frame);
        (dataset.about.exogenous, dataset.about.computes_rewards) = (exogenous.clone(), computes_rewards);
        (dataset.about.simulator_states, dataset.about.ahead) = (simulator_states, ahead);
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
        let history = match settings.history {
            HistoryLength::Steps(steps) => steps,
            HistoryLength::Chosen(_) => {
                let steps = choose_history(&dataset, context.monitor)?;
                context.monitor.note(&format!("`history = \"auto\"` came to {steps}"));
                steps
            }
        };
        if history > 0 {
            dataset = dataset.with_history(history)?;
        }
        let has_a_baseline = baseline.is_some() || settings.baseline.is_some();
        let dataset =
            settings.with_goal(dataset, (&all_names, &words, &unused_columns), baseline, context.monitor)?;
        // It lies beside the files, so that names alone never make later stages run again.
        let schema = Schema { time_unit, ..Schema::new(&dataset, names, time_step).with_words(&words) };

        let logs = &dataset.logs;
        let metrics = Metrics {
            totals: Totals::of(logs),
            transitions: (0..logs.steps()).filter(|&row| logs.usable(row)).count(),
            obs_dim: logs.observations.cols(),
            action_dim: spec.action_dim(),
            discrete: coding.actuators().iter().all(Actuator::is_discrete),
            terminals: logs.terminals(),
            obs_mean: frame.is_none().then(|| column_means(&logs.observations)),
            action_mean: column_means(&logs.actions),
            range_is_logged: (spec.bounds().is_none()
                && (settings.action_low.is_none() || settings.action_high.is_none())
                && !coding.actuators().iter().all(Actuator::is_discrete))
            .then_some(true),
            action_low: bounds.low,
            action_high: bounds.high,
            obs_columns: frame.is_none().then(|| schema.policy_inputs(history)),
            action_columns: schema.names_of(Role::Action),
            schema: Some(schema),
            lines: lines.map(|lines| lines.metric()),
            sources: parts,
            normalized_score: context.env.and_then(|env| env.normalised_score(logs.mean_return())),
            limits: Some(dataset.logged_limits()).filter(|limits| !limits.is_empty()),
            baseline: has_a_baseline.then(|| Baseline {
                steps: dataset.rows(|row| dataset.is_settled(row)).len(),
                recovery_steps: dataset.recovery_steps(),
                mean_return: dataset.baseline_logs().mean_return().into(),
            }),
            others: kind::Metrics::new(),
            frame,
            history,
            unused_columns,
            missing_cells,
            read_from,
            origin,
        };
        Ok((WithGoal(dataset), metrics))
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
        if !part.is_replay() && !part.is_incumbent() {
            let behaviour = part.behaviour()?;
            known.iter().try_for_each(|spec| behaviour.check(spec))?;
        }
    }
    Ok(())
}
