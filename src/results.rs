//! Using cached results, which trains nothing: exporting a policy, and scoring other data.

use crate::pipeline::Job;
use crate::plan::{Outcomes, Planner, Purpose, outdated_note};
use crate::verdict::{Verdicts, candidate_job};
use crate::{Error, Pipeline, Scored, Session, Shadow};
use anyhow::Context as _;
use gelato_cache::Lookup;
use gelato_stages::error::hinted;
use gelato_stages::export;
use gelato_stages::kinds::{CANDIDATES, Context, Metrics, Supplied};
use gelato_stages::nn::{DeviceKind, Silent};
use gelato_stages::policy::Policy;
use gelato_stages::score::Scorer;
use itertools::Itertools;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

/// The most stages that a message names.
const LISTED: usize = 20;

/// What to export.
#[derive(Clone, Debug)]
pub struct ExportOptions {
    /// The policy's stage, where the pipeline has several.
    pub stage: Option<String>,
    /// The candidate to take in place of the chosen one.
    pub candidate: Option<String>,
    /// The most logged steps that the guard holds and searches.
    pub guard_rows: usize,
}

impl Default for ExportOptions {
    fn default() -> Self {
        Self { stage: None, candidate: None, guard_rows: 20_000 }
    }
}

/// A policy, ready to be deployed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// The name and the contents of each file.
    pub files: Vec<(&'static str, Vec<u8>)>,
    /// Whether it is proven better than the logs, in one paragraph. Only a policy that was judged has one.
    pub verdict: Option<String>,
    /// What the user should know of them.
    pub notes: Vec<String>,
}

impl Export {
    /// Writes each file into `folder` in one step, and gives their paths.
    pub fn write(&self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let write = |(name, bytes): &(&str, Vec<u8>)| {
            let path = folder.join(name);
            crate::output::write(&path, bytes).context("cannot export")?;
            Ok(path)
        };
        self.files.iter().map(write).collect()
    }
}

/// What to score with.
#[derive(Clone, Debug, Default)]
pub struct ScoreOptions {
    /// The penalty's stage, where the pipeline has several.
    pub stage: Option<String>,
    /// Whether the model's error on each row's successor is measured.
    pub errors: bool,
    /// Whether the scores have a [`Shadow`]. By default they do where the pipeline has chosen a policy, or
    /// has trained one under limits or disturbances.
    pub shadow: Option<bool>,
    /// The candidate or the stage whose actions the shadow has, in place of the pipeline's policy.
    pub policy: Option<String>,
}

/// How far the rows of a file lie from a pipeline's data.
#[non_exhaustive]
pub struct Scores {
    /// One for each row. A row with a blank observation or action has none.
    pub rows: Vec<Option<Scored>>,
    /// The rows' times, and what the policy would have done on them.
    pub shadow: Option<Shadow>,
    /// What the user should know of them.
    pub notes: Vec<String>,
}

impl Session {
    /// The pipeline's cached policy as ONNX and safetensors, with its guard and its description.
    pub fn export(&self, pipeline: &Pipeline, options: &ExportOptions) -> Result<Export, Error> {
        let job = choose(&pipeline.jobs, "policy", options.stage.as_deref())?;
        let jobs = &pipeline.jobs;
        let other =
            options.candidate.as_deref().map(|name| find_candidate(&jobs[job], jobs, name)).transpose()?;
        let (plan, mut context) = self.results(pipeline, job, "to export")?;
        if let Some(key) = other.and_then(|other| plan[&other].key()) {
            let folder = self.read_only()?.files(key);
            context.inputs.insert("policy".to_owned(), Supplied { folder, metrics: Metrics::new() });
        }
        let verdicts = Verdicts::of(jobs, job, &plan);
        let fields =
            verdicts.and_then(|all| all.fields(options.candidate.as_ref().unwrap_or(&all.ladder.chosen)));
        let fields = fields.unwrap_or_default();
        let verdict = fields.get("explanation").and_then(|text| text.as_str()).map(str::to_owned);
        let hashes = plan
            .iter()
            .filter_map(|(&i, planned)| {
                Some((jobs[i].name.clone(), planned.entry.as_ref()?.output.to_string()))
            })
            .collect();
        let files = self.threads.install(|| export::bundle(&context, hashes, fields, options.guard_rows))?;
        let mut notes = Vec::from_iter(outdated_note(&pipeline.jobs, &plan));
        if !context.inputs.contains_key("penalty") {
            notes.push("this policy was trained with no penalty table, so it has no guard".to_owned());
        }
        Ok(Export { files, verdict, notes })
    }

    /// Scores each row of `data` against the pipeline's cached penalty, or that of `stage` where it has
    /// several. With `errors`, the model's error on each row's successor is measured too.
    pub fn score(
        &self,
        pipeline: &Pipeline,
        stage: Option<&str>,
        data: &Path,
        errors: bool,
    ) -> Result<Scores, Error> {
        let options =
            ScoreOptions { stage: stage.map(str::to_owned), errors, shadow: Some(false), policy: None };
        self.score_with(pipeline, data, &options)
    }

    /// The same, with each row's time and the policy's action too.
    pub fn score_with(
        &self,
        pipeline: &Pipeline,
        data: &Path,
        options: &ScoreOptions,
    ) -> Result<Scores, Error> {
        let job = choose(&pipeline.jobs, "penalty", options.stage.as_deref())?;
        let (plan, context) = self.results(pipeline, job, "to score with")?;
        let mut jobs = plan.keys().map(|&i| &pipeline.jobs[i]);
        let dataset = jobs.find(|job| job.kind.role == "dataset").expect("a penalty rests on a dataset");
        let mut notes = Vec::from_iter(outdated_note(&pipeline.jobs, &plan));
        // Scripts that were written for the first release count on its columns, so its pipelines get no more.
        let is_plant =
            !dataset.settings["limits"].is_null() || dataset.settings["columns"].get("exogenous").is_some();
        let has_choice = pipeline.jobs.iter().any(|job| job.kind.name == "choice");
        let policy = || self.shadow_policy(pipeline, options.policy.as_deref(), &context);
        let policy = match options.shadow.or(options.policy.is_some().then_some(true)) {
            Some(true) => Some(policy()?),
            None if is_plant || has_choice => policy()
                .inspect_err(|error| notes.push(format!("no actions are shown: {}", error.message)))
                .ok(),
            _ => None,
        };
        let (rows, shadow) = self.threads.install(|| {
            let scorer = Scorer::read(&context, &dataset.settings, data, options.errors, policy.is_some())?;
            anyhow::Ok((scorer.rows().collect_vec(), policy.map(|policy| scorer.shadow(&policy))))
        })?;
        match rows.iter().filter(|row| row.is_none()).count() {
            0 => {}
            blank => notes
                .push(format!("{blank} rows have a blank cell or are no step, and are left without a score")),
        }
        Ok(Scores { rows, shadow, notes })
    }

    /// The cached policy, which must be of the same dataset as the penalty in `scoring`.
    fn shadow_policy(
        &self,
        pipeline: &Pipeline,
        stage: Option<&str>,
        scoring: &Context,
    ) -> Result<Policy, Error> {
        let job = choose(&pipeline.jobs, "policy", stage)
            .map_err(|error| error.hint("name its stage or its candidate with `--policy`"))?;
        let (_, context) = self.results(pipeline, job, "to compare with")?;
        let [own, scored] =
            [&context, scoring].map(|context| context.inputs.get("dataset").map(|data| &data.folder));
        if own != scored {
            return Err(Error::invalid("the policy was not trained on the dataset that the penalty was"));
        }
        Ok(context.input()?)
    }

    /// A job and all that it read, each by its role, with their bytes checked. `purpose` ends a message.
    pub(crate) fn results(
        &self,
        pipeline: &Pipeline,
        job: usize,
        purpose: &str,
    ) -> Result<(Outcomes, Context<'static>), Error> {
        let selected = pipeline.with_inputs(&[job]);
        pipeline.check(&selected)?;
        let store = self.read_only()?;
        let plan = Planner::new(pipeline, &store, Purpose::Read).plan(&selected, &self.threads)?;
        let run_it = format!("`gelato run {}`, with the same overrides, makes it", pipeline.file().display());
        let mut inputs = BTreeMap::new();
        for (&i, planned) in &plan {
            let Job { name, kind, .. } = &pipeline.jobs[i];
            let Some(key) = planned.entry.as_ref().map(|entry| entry.recipe.key()) else {
                let role = pipeline.jobs[job].kind.role;
                let why = format!("`{name}` is {} ({})", planned.state, planned.reason);
                return Err(hinted(format!("there is no {role} {purpose} yet: {why}"), run_it).into());
            };
            let entry = match store.verify(key)? {
                Lookup::Sound(entry) => entry,
                Lookup::Damaged(fault) => {
                    return Err(hinted(fault, format!("`gelato run -f {name}` rebuilds it")).into());
                }
                Lookup::Missing => return Err(hinted(format!("`{name}` has left the cache"), run_it).into()),
            };
            inputs.insert(
                kind.role.to_owned(),
                Supplied { folder: store.files(key), metrics: entry.report.metrics },
            );
        }
        // A program may rest on several stages of one role, of which it reads one under that name.
        for (name, input) in &pipeline.jobs[job].inputs {
            if let (true, Some(entry)) = (name == "dataset", &plan[input].entry) {
                inputs.insert(
                    name.clone(),
                    Supplied {
                        folder: store.files(entry.recipe.key()),
                        metrics: entry.report.metrics.clone(),
                    },
                );
            }
        }
        Ok((plan, Context { inputs, env: None, device: DeviceKind::Cpu.open()?, monitor: &Silent }))
    }
}

fn candidates(job: &Job) -> impl Iterator<Item = usize> {
    job.inputs.iter().filter(|(slot, _)| CANDIDATES.owns(slot)).map(|(_, &input)| input)
}

pub(crate) fn find_candidate(job: &Job, jobs: &[Job], name: &str) -> Result<usize, Error> {
    candidate_job(job, name).ok_or_else(|| {
        let missing = Error::invalid(format!("stage `{}` has no candidate `{name}`", job.name));
        match candidates(job).next() {
            Some(_) => missing.suggest(name, candidates(job).map(|i| &jobs[i].name[..])),
            None => missing.hint("a pipeline that extends `auto` has candidates"),
        }
    })
}

pub(crate) fn choose(jobs: &[Job], role: &str, stage: Option<&str>) -> Result<usize, Error> {
    let able = || jobs.iter().enumerate().filter(|(_, job)| job.kind.role == role);
    let candidates: HashSet<usize> = able().flat_map(|(_, job)| candidates(job)).collect();
    let is_wanted =
        |(i, job): &(usize, &Job)| stage.map_or(!candidates.contains(i), |name| job.answers_to(name));
    let chosen: Vec<_> = able().filter(is_wanted).collect();
    match (&chosen[..], stage) {
        ([(only, _)], _) => Ok(*only),
        ([], Some(name)) => Err(Error::invalid(format!("there is no {role} `{name}`"))
            .suggest(name, able().map(|(_, job)| &job.name[..]).unique())),
        ([], None) => Err(Error::invalid(format!("the pipeline makes no {role}"))),
        _ => {
            let names: Vec<String> = chosen.iter().take(LISTED).map(|(_, job)| job.label()).collect();
            Err(Error::invalid(format!(
                "{} stages make a {role}: `{}`{}",
                chosen.len(),
                names.join("`, `"),
                if chosen.len() > LISTED { "…" } else { "" }
            ))
            .hint("choose one with `--stage`, or pin swept settings with `--set`"))
        }
    }
}
