//! Reading or collecting each part of a dataset, and joining the parts.

use super::metrics::{Source, Totals};
use super::origin::{self, Part, listed};
use super::run_log;
use super::settings::Settings;
use crate::kinds::Context;
use crate::kinds::artifacts::{Artifact, OnlinePolicy};
use anyhow::{Context as _, Result, bail, ensure};
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_control::envs::{Env, EnvId, Recording, Task};
use gelato_engine::kind::Input;
use gelato_learn::policy::{Behaviour, Budget, LANES, Policy, run_episodes};
use gelato_logs::table::sorted_words;
use gelato_logs::{ColumnNames, Loaded, Logs, Spec, Words, overlap, read, sensors};
use std::collections::HashSet;
use std::path::Path;

/// Time steps that differ by less than this share count as one.
const SAME_TIME_STEP: f64 = 0.05;

/// The stage that `behaviour-replay` reads.
pub const BEHAVIOUR: Input = OnlinePolicy::INPUT.another("behaviour");

/// The policy that `incumbent` runs, and the logs of the earlier rounds.
pub const INCUMBENT: Input = Policy::INPUT.another("incumbent");
pub const EARLIER: Input = Dataset::INPUT.another("earlier_logs").optional();

pub struct Gathered {
    pub all: Loaded,
    pub origin: String,
    pub parts: Vec<Source>,
    /// Where each part that was read came from.
    pub read_from: Vec<Part>,
    /// The first step of each round after the first.
    pub rounds: Vec<usize>,
}

pub fn check_shapes(data: &Spec, env: &Env, own: &Spec) -> Result<()> {
    ensure!(data.fits(own), "the data has {data}, but `{}` has {own}", env.id);
    Ok(())
}

/// The first steps that the `behaviour` stage took.
fn replay(steps: usize, spec: &Spec, context: &Context) -> Result<Logs> {
    let OnlinePolicy { replay, .. } = context.named(BEHAVIOUR.name)?;
    let hint = "name a `behaviour` stage in `needs`, and set its `keep_replay = true`";
    let logs = replay.context(hinted("the stage that `behaviour-replay` reads kept no steps", hint))?;
    let sizes = (logs.observations.cols(), logs.actions.cols());
    ensure!(
        sizes == (spec.obs_dim(), spec.action_dim()),
        "`behaviour-replay` holds the steps of another simulator"
    );
    Ok(logs.slice(0..steps.min(logs.steps())))
}

pub fn collect(settings: &Settings, env: &Env, context: &Context) -> Result<Gathered> {
    let monitor = context.monitor;
    let mut simulator = env.open(LANES, monitor)?;
    monitor.begin("collect", 0, settings.collect.iter().map(|part| part.steps).sum());
    let (spec, names) = (simulator.spec().clone(), simulator.names().cloned());
    let mut recording = Recording::resume(&mut *simulator, monitor)?;
    let (mut parts, mut rounds) = (Vec::new(), Vec::new());
    if context.inputs.contains_key(EARLIER.name) {
        let Dataset { logs, about, .. } = context.named(EARLIER.name)?;
        ensure!(
            (logs.observations.cols(), logs.actions.cols()) == (spec.obs_dim(), spec.action_dim()),
            "`{}` has other columns than `{}`, or a `history`",
            EARLIER.name,
            env.id
        );
        rounds = [about.rounds, vec![logs.steps()]].concat();
        let names = names.as_ref().and_then(|names| names.completed(&spec));
        parts.push((
            "earlier rounds".to_owned(),
            Loaded { names, ..Loaded::new(logs, spec.clone(), "collected") },
        ));
    }
    for (i, part) in settings.collect.iter().enumerate() {
        let seed = Seed::new(settings.seed).child("collect", rounds.last().unwrap_or(&0) + i);
        let tick = |steps| monitor.tick(steps);
        let logs = if part.is_replay() {
            replay(part.steps, &spec, context)
        } else {
            let behaviour = match part.is_incumbent() {
                true => Behaviour::Sampled(context.named(INCUMBENT.name)?),
                false => part.behaviour()?,
            };
            behaviour.check(&spec)?;
            run_episodes(&mut recording, &behaviour, Budget::Steps(part.steps), seed, &tick)
        };
        if monitor.stopping() {
            recording.save()?;
        }
        let (logs, spec) = (logs?, spec.clone().seeing(settings.frames.map(Task::frame)));
        let logs = match (settings.frames, &env.id) {
            (Some(side), EnvId::Task(task)) => {
                logs.map_observations(spec.obs_dim(), |at| task.render(at, side))
            }
            _ => logs,
        };
        let names = names.as_ref().and_then(|names| names.completed(&spec));
        parts.push((part.name().to_owned(), Loaded { names, ..Loaded::new(logs, spec, "collected") }));
    }
    drop(recording);
    let origin = format!(
        "collected in {} from {}; not D4RL data",
        env.id,
        listed(parts.iter().map(|(name, _)| name.clone()))
    );
    Ok(Gathered { rounds, ..join(parts, origin, Vec::new())? })
}

pub fn read(settings: &Settings, context: &Context) -> Result<Gathered> {
    let monitor = context.monitor;
    let mut env_names = ColumnNames::default();
    let (env_spec, env_limit) = match context.env.map(|env| (env, env.id.known())) {
        Some((_, Some((spec, limit)))) => (Some(spec), Some(limit)),
        Some((env, None)) if !env.from_source => {
            let simulator = env.open(1, monitor)?;
            env_names = simulator.names().cloned().unwrap_or_default();
            (Some(simulator.spec().clone()), simulator.step_limit())
        }
        _ => (None, None),
    };
    let options = settings.read_options(env_limit).map_err(|problem| problem.error)?;
    let (files, mut parts, mut read_from) = (origin::files(settings)?, Vec::new(), Vec::new());
    let paths: Vec<&Path> = files.iter().map(|(_, path)| path.as_path()).collect();
    for (file, (path, members)) in paths.iter().zip(read_files(&paths, options, monitor)?).enumerate() {
        let sha256 = origin::sha256(path)?;
        for (member, mut part) in members {
            for (setting, is_given) in settings.for_tables_only() {
                ensure!(
                    part.lines.is_some() || !is_given,
                    "`{setting}` is about a table's columns, and `{}` is no table",
                    path.display()
                );
            }
            if part.lines.is_none() && settings.numbers_its_observations() {
                part.names = None;
            }
            part.spec = settings.settle(part.spec, env_spec.as_ref())?;
            if let Some((env, own)) = context.env.zip(env_spec.as_ref()) {
                match_simulator(&mut part, env, &env_names)
                    .with_context(|| format!("cannot use `{}`", path.display()))?;
                check_shapes(&part.spec, env, own)?;
                part.spec = own.clone();
            }
            if part.spec.frame().is_none() {
                let names = part.names.clone().unwrap_or_else(|| ColumnNames::numbered(&part.spec));
                part.notes.extend(sensors::warnings(&part.logs, &names, part.lines.is_some()));
            }
            let source = Part {
                file,
                member,
                layout: part.layout.to_owned(),
                sha256: sha256.clone(),
                period: part.period.take(),
            };
            parts.push((source.name(&files), part));
            read_from.push(source);
        }
    }
    let mut gathered = join(parts, origin::describe(&read_from, &files), read_from)?;
    let appended = settings.appended.iter().flat_map(|sources| &sources.0).map(|own| Ok(own.paths()?.len()));
    let (first_appended, mut steps) = (files.len() - appended.sum::<Result<usize>>()?, 0);
    for (part, summary) in gathered.read_from.iter().zip(&gathered.parts) {
        gathered.rounds.extend((part.file >= first_appended).then_some(steps));
        steps += summary.totals.steps;
    }
    Ok(gathered)
}

/// The parts of each file, each beside its name within a zip.
type Members = Vec<(Option<String>, Loaded)>;

/// Reads each file. One that lacks a word of the others is read again with them all, so that the columns agree.
fn read_files(paths: &[&Path], mut options: read::Options, monitor: &dyn Monitor) -> Result<Vec<Members>> {
    let read = |path: &Path, options: &read::Options| {
        monitor.tick(0)?;
        let of_a_run = run_log::options(options);
        read::read_parts_with(path, &|part| if run_log::is_run_log(part) { &of_a_run } else { options })
    };
    let mut files = paths.iter().map(|path| read(path, &options)).collect::<Result<Vec<_>>>()?;
    let mut all = Words::new();
    for (column, words) in files.iter().flatten().flat_map(|(_, part)| &part.words) {
        let name = all.keys().find(|name| name.eq_ignore_ascii_case(column)).unwrap_or(column).clone();
        let known = all.entry(name).or_default();
        *known = sorted_words([&known[..], words].concat());
    }
    options.table.words = all;
    for (path, members) in paths.iter().zip(&mut files) {
        for (names, own) in members.iter().filter_map(|(_, part)| Some((part.names.as_ref()?, &part.words))) {
            let mut amounts =
                names.observations.iter().chain(&names.actions).filter(|name| !own.contains_key(*name));
            if let Some(name) = amounts.find(|name| options.table.words.contains_key(*name)) {
                bail!(hinted(
                    format!(
                        "`{name}` holds numbers in `{}`, and only words in another source",
                        path.display()
                    ),
                    "list the column in `categories`, or those words in `blanks`"
                ));
            }
        }
        if members.iter().any(|(_, part)| part.lines.is_some() && part.words != options.table.words) {
            *members = read(path, &options)?;
        }
    }
    Ok(files)
}

/// Puts a table's columns in the simulator's order. Where the two share no name, they go by position.
fn match_simulator(part: &mut Loaded, env: &Env, env_names: &ColumnNames) -> Result<()> {
    let Some(names) = &part.names else { return Ok(()) };
    let shared = env_names.known_to(names);
    if shared != *env_names {
        part.notes
            .push(format!("`{}` has other names for its columns, so they are matched by position", env.id));
    }
    Ok(part.align(&shared, &format!("`{}`", env.id))?)
}

/// Puts the columns of every table in the order of the first.
fn match_parts(parts: &mut [(String, Loaded)]) -> Result<()> {
    let first_named = parts.iter().find_map(|(name, part)| Some((name.clone(), part.names.clone()?)));
    let Some((first, names)) = first_named else { return Ok(()) };
    for (name, part) in parts {
        part.align(&names, &format!("`{first}`")).with_context(|| format!("cannot join `{name}`"))?;
        if part.names.is_none() {
            part.notes.push(format!(
                "its columns have no names, so they are taken to be in the order of `{first}`"
            ));
            part.names = Some(names.clone());
        }
    }
    Ok(())
}

fn join(mut parts: Vec<(String, Loaded)>, origin: String, read_from: Vec<Part>) -> Result<Gathered> {
    let summary =
        |(name, part): &(String, Loaded)| Source { name: name.clone(), totals: Totals::of(&part.logs) };
    ensure!(!parts.is_empty(), "the data has not been downloaded");
    match_parts(&mut parts)?;
    overlap::read_each_moment_once(&mut parts);
    let summaries = parts.iter().map(summary).collect();
    if parts.len() > 1 {
        for (name, part) in &mut parts {
            part.notes.iter_mut().for_each(|note| *note = format!("{name}: {note}"));
        }
    }
    if parts.iter().any(|(_, part)| part.baseline.is_some()) {
        parts
            .iter_mut()
            .for_each(|(_, part)| _ = part.baseline.get_or_insert_with(|| vec![true; part.logs.steps()]));
    }
    let (first, mut all) = parts.remove(0);
    let sizes = |spec: &Spec| (spec.observations.clone(), spec.action_dim());
    let mut logs = vec![all.logs];
    let mut unused: HashSet<String> = all.unused_columns.iter().cloned().collect();
    for (name, part) in parts {
        ensure!(
            sizes(&part.spec) == sizes(&all.spec),
            "`{first}` has {}, but `{name}` has {}",
            all.spec,
            part.spec
        );
        if all.spec.is_discrete() && !part.spec.is_discrete() {
            all.spec = part.spec;
        }
        all.notes.extend(part.notes);
        if let (Some(own), Some(other)) = (all.time_step, part.time_step)
            && (own / other - 1.0).abs() > SAME_TIME_STEP
        {
            all.notes.push(format!("`{first}` has a time step of {own}, but `{name}` has one of {other}"));
        }
        if all.time_step.is_none() {
            (all.time_step, all.time_unit) = (part.time_step, part.time_unit);
        }
        all.missing_cells += part.missing_cells;
        if let Some(lines) = part.lines {
            all.lines.get_or_insert_default().add(lines);
        }
        all.unused_columns
            .extend(part.unused_columns.into_iter().filter(|column| unused.insert(column.clone())));
        all.baseline.iter_mut().for_each(|marks| marks.extend(part.baseline.iter().flatten()));
        logs.push(part.logs);
    }
    Ok(Gathered {
        all: Loaded { logs: Logs::join(logs), ..all },
        origin,
        parts: summaries,
        read_from,
        rounds: Vec::new(),
    })
}
