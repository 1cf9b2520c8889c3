use super::collect::Collect;
use super::kind::{Context, EnvUse, Facts, Kind, Metrics, figure, metrics, score_clause};
use crate::agent::{Budget, LANES, run_episodes};
use crate::data::read::{self, Loaded};
use crate::data::{ActionCoding, Bounds, Dataset, Logs, Spec, column_means, limits};
use crate::envs::Env;
use crate::sampling::Seed;
use crate::settings::{Fingerprinter, Problem, Setting};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

crate::settings! {
    pub struct Settings {
        /// The D4RL file to read. It replaces `collect`.
        source: Option<PathBuf> = None => replaces("collect");
        /// Behaviours to run in `env`, each for some steps.
        collect: Vec<Collect> = Vec::new() => replaces("source");
        /// Where episodes are cut in data that marks no timeouts. By default, at the environment's limit.
        step_limit: Option<usize> = None => at_least(1).only("source", &[]);
        /// Seeds collection. It does not follow the top-level seed, so that runs share their data.
        seed: u64 = 0 => only("collect", &[]);
    }
}

impl Setting for PathBuf {
    fn expected() -> String {
        "a path".to_owned()
    }

    fn anchor(&mut self, folder: &Path) {
        *self = folder.join(&self);
    }

    fn fingerprint(&self, hash: Fingerprinter) -> Result<Value> {
        Ok(hash(self)?.into())
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "dataset";
    const ABOUT: &str = "Logged steps, read from files or collected in the simulator.";
    const REVISION: u32 = 1;
    type Settings = Settings;
    type Output = Dataset;

    fn env_use(settings: &Settings, env: &Env) -> EnvUse {
        if settings.source.is_some() && env.id.known().is_some() { EnvUse::Rules } else { EnvUse::Simulator }
    }

    fn uses_device(_: &Settings, _: Option<&Env>) -> bool {
        false
    }

    fn check(settings: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        let known = facts.env.and_then(|env| env.id.known()).map(|(spec, _)| spec);
        if let Some(path) = &settings.source {
            if !path.exists() {
                return Err(Problem::new("source", format!("there is no file `{}`", path.display())));
            }
            // A file that cannot be read fails the stage, which says why.
            let spec = read::peek(path).ok();
            if let (Some(spec), Some(own), Some(env)) = (&spec, &known, facts.env) {
                same_shapes(spec, env, own).map_err(|error| Problem::new("env", error.to_string()))?;
            }
            return Ok(spec);
        }
        let refuse = |message: String| Problem::new("collect", message);
        if settings.collect.is_empty() {
            return Err(refuse(
                "there is no data\nhint: set `source` to a file, or `collect` to behaviour policies".into(),
            ));
        }
        if facts.env.is_none() {
            return Err(refuse("collecting needs a simulator\nhint: set `env`".into()));
        }
        for part in &settings.collect {
            if !(1..=limits::MAX_ROWS).contains(&part.steps) {
                return Err(refuse(format!(
                    "`steps` must be from 1 to {}, not {}",
                    limits::MAX_ROWS,
                    part.steps
                )));
            }
            let fits = part
                .behaviour()
                .and_then(|behaviour| known.iter().try_for_each(|spec| behaviour.check(spec)));
            fits.map_err(|error| refuse(format!("{error:#}")))?;
        }
        Ok(known)
    }

    fn run(settings: &Settings, context: &Context) -> Result<(Dataset, Metrics)> {
        let known = context.env.and_then(|env| env.id.known());
        let (logs, spec, origin) = if let Some(path) = &settings.source {
            let step_limit = settings.step_limit.or(known.as_ref().map(|(_, limit)| *limit));
            let Loaded { logs, spec, layout, notes } = read::read(path, &read::Options { step_limit })?;
            notes.iter().for_each(|note| context.monitor.note(note));
            (
                logs,
                known.map_or(spec, |(spec, _)| spec),
                format!("file {} ({layout})", path.file_name().unwrap_or_default().display()),
            )
        } else {
            let env = context.simulated_env()?;
            let mut simulator = env.open(LANES, context.monitor)?;
            context.monitor.begin("collect", 0, settings.collect.iter().map(|part| part.steps).sum());
            let collect = |(i, part): (usize, &Collect)| {
                let seed = Seed::new(settings.seed).child("collect", i);
                run_episodes(&mut *simulator, &part.behaviour()?, Budget::Steps(part.steps), seed, &|steps| {
                    context.monitor.tick(steps)
                })
            };
            let logs = Logs::join(settings.collect.iter().enumerate().map(collect).collect::<Result<_>>()?);
            let names: Vec<&str> = settings.collect.iter().map(Collect::name).collect();
            (
                logs,
                simulator.spec().clone(),
                format!("collected in {} from {}; not D4RL data", env.id, names.join(" and ")),
            )
        };
        let bounds = spec.bounds().cloned().unwrap_or_else(|| Bounds::of(&logs.actions));
        let mut metrics = metrics(json!({
            "steps": logs.steps(),
            "transitions": (0..logs.steps()).filter(|&row| logs.usable(row)).count(),
            "episodes": logs.episodes().len(),
            "obs_dim": spec.obs_dim(),
            "action_dim": spec.action_dim(),
            "terminals": logs.terminals(),
            "mean_return": logs.mean_return(),
            "obs_mean": column_means(&logs.observations),
            "action_mean": column_means(&logs.actions),
            "origin": origin,
        }));
        metrics.extend(
            context
                .env
                .and_then(|env| env.normalised_score(logs.mean_return()))
                .map(|score| ("normalized_score".into(), score.into())),
        );
        Ok((
            Dataset::new(logs, ActionCoding::Box(bounds), context.env.and_then(|env| env.id.rule()))?,
            metrics,
        ))
    }

    fn summary(m: &Value) -> String {
        let origin = m["origin"].as_str().unwrap_or_default();
        format!(
            "{} steps in {} episodes, mean return {}{}\n{origin}",
            m["steps"],
            m["episodes"],
            figure(&m["mean_return"]),
            score_clause(m)
        )
    }
}

fn same_shapes(data: &Spec, env: &Env, own: &Spec) -> Result<()> {
    ensure!(data.fits(own), "the data has {data}, but `{}` has {own}", env.id);
    Ok(())
}
