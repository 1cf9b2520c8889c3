//! Finding a cached stage and all that it read, for the commands that use results and train nothing.

use crate::cli::Target;
use crate::job::Job;
use crate::outcome::Outcomes;
use crate::pipeline::{Diagnostic, Pipeline};
use crate::plan::Planner;
use anyhow::{Result, bail};
use gelato_cache::{Entry, Lookup, Store};
use gelato_stages::kinds::Context;
use gelato_stages::nn::{DeviceKind, Silent};
use itertools::Itertools;

/// The most stages that a message names.
const LISTED: usize = 20;

pub struct Results {
    pipeline: Pipeline,
    plan: Outcomes,
    /// The folder of each of them, by its role. Their bytes have been checked.
    pub context: Context<'static>,
}

impl Results {
    /// The stage that makes `role`. `purpose` ends a message, as in "to export".
    pub fn open(target: &Target, role: &str, stage: Option<&str>, purpose: &str) -> Result<Self> {
        let pipeline = target.load()?;
        let jobs = &pipeline.jobs;
        let selected = pipeline.with_inputs(&[choose(jobs, role, stage)?]);
        pipeline.check(&selected)?;
        let store = Store::read_only(&target.cache()?)?;
        let plan = Planner::new(jobs, &store, &target.file).plan(&selected)?;
        let hint = format!("hint: `gelato run {}`, with the same overrides, makes it", target.file.display());
        let mut context = Context {
            inputs: Default::default(),
            env: None,
            device: DeviceKind::Cpu.open()?,
            monitor: &Silent,
        };
        for (&i, planned) in &plan {
            let name = &jobs[i].name;
            let Some(key) = planned.entry.as_ref().map(|entry| entry.recipe.key()) else {
                bail!(
                    "there is no {role} {purpose} yet: `{name}` is {} ({})\n{hint}",
                    planned.state,
                    planned.reason
                );
            };
            match store.verify(key)? {
                Lookup::Sound(_) => context.inputs.insert(jobs[i].kind.role, store.files(key)),
                Lookup::Damaged(fault) => bail!("{fault}\nhint: `gelato run -f {name}` rebuilds it"),
                Lookup::Missing => bail!("`{name}` has left the cache\n{hint}"),
            };
        }
        Ok(Self { pipeline, plan, context })
    }

    pub fn stages(&self) -> impl Iterator<Item = (&Job, &Entry)> {
        self.plan.iter().filter_map(|(&i, planned)| Some((&self.pipeline.jobs[i], planned.entry.as_ref()?)))
    }

    pub fn dataset(&self) -> Option<(&Job, &Entry)> {
        self.stages().find(|(job, _)| job.kind.role == "dataset")
    }
}

fn choose(jobs: &[Job], role: &str, stage: Option<&str>) -> Result<usize, Diagnostic> {
    let able = || jobs.iter().enumerate().filter(|(_, job)| job.kind.role == role);
    let chosen: Vec<_> = able().filter(|(_, job)| stage.is_none_or(|name| job.answers_to(name))).collect();
    match (&chosen[..], stage) {
        ([(only, _)], _) => Ok(*only),
        ([], Some(name)) => Err(Diagnostic::new(format!("there is no {role} `{name}`"))
            .suggest(name, able().map(|(_, job)| &job.name[..]).unique())),
        ([], None) => Err(Diagnostic::new(format!("the pipeline makes no {role}"))),
        _ => {
            let names: Vec<String> = chosen.iter().take(LISTED).map(|(_, job)| job.label()).collect();
            Err(Diagnostic::new(format!(
                "{} stages make a {role}: `{}`{}",
                chosen.len(),
                names.join("`, `"),
                if chosen.len() > LISTED { "…" } else { "" }
            ))
            .hint("choose one with `--stage`, or pin swept settings with `--set`"))
        }
    }
}
