//! Using cached results, which trains nothing: exporting a policy, and scoring other data.

mod export;
mod folder;

pub use export::{Export, ExportOptions};

use crate::verdict::candidate_job;
use crate::{Error, Pipeline, Scored, Session, Shadow};
use gelato_base::error::hinted;
use gelato_base::monitor::Silent;
use gelato_cache::Lookup;
use gelato_engine::kind::Supplied;
use gelato_engine::pipeline::Job;
use gelato_engine::plan::{Outcomes, Planner, Purpose, outdated_note};
use gelato_learn::policy::Policy;
use gelato_stages::kinds::{CANDIDATES, Context};
use gelato_stages::score::{Reference, Scorer};
use itertools::Itertools;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::Path;

/// The most stages that a message names.
const LISTED: usize = 20;

/// What to score with.
#[derive(Clone, Debug, Default)]
pub struct ScoreOptions {
    /// The penalty's stage, where the pipeline has several.
    pub stage: Option<String>,
    /// Whether the model's error on each row's successor is measured.
    pub errors: bool,
    /// Whether the scores have a [`Shadow`]. By default they do where the pipeline has one policy, and it is cached.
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
    /// Scores each row of `data` against the pipeline's cached penalty.
    pub fn score(&self, pipeline: &Pipeline, data: &Path, options: &ScoreOptions) -> Result<Scores, Error> {
        let job = choose(&pipeline.jobs, "penalty", options.stage.as_deref())?;
        let (plan, context) = self.results(pipeline, job, "to score with")?;
        let dataset = &pipeline.jobs[nearest_by_role(&pipeline.jobs, job)["dataset"]];
        let mut notes = Vec::from_iter(outdated_note(&pipeline.jobs, &plan));
        let policy = || self.shadow_policy(pipeline, options.policy.as_deref(), &context);
        let policy = match options.shadow.or(options.policy.is_some().then_some(true)) {
            Some(true) => Some(policy()?),
            None if choose(&pipeline.jobs, "policy", None).is_ok() => policy()
                .inspect_err(|error| notes.push(format!("no actions are shown: {}", error.message)))
                .ok(),
            _ => None,
        };
        let may_omit_actions = options.shadow.is_none() && options.policy.is_none();
        let reference = || Reference::of_logs(&context, &dataset.settings, policy.is_some());
        self.threads
            .install(|| scores(&reference()?, data, options.errors, policy.as_ref(), may_omit_actions, notes))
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

    /// A job and all that it read, the [nearest](nearest_by_role) of each role, with their bytes checked. `purpose` ends a message.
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
        let (mut inputs, nearest) = (BTreeMap::new(), nearest_by_role(&pipeline.jobs, job));
        for (&i, planned) in &plan {
            let Job { name, kind, .. } = &pipeline.jobs[i];
            // If the job was stored all the same, it was without this one.
            if pipeline.jobs[i].is_newer_than_a_release() && planned.entry.is_none() && i != job {
                continue;
            }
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
            if nearest.get(kind.role) == Some(&i) {
                let supplied = Supplied { folder: store.files(key), metrics: entry.report.metrics };
                inputs.insert(kind.role.to_owned(), supplied);
            }
        }
        Ok((plan, Context { inputs, env: None, device: gelato_nn::host(), monitor: &Silent }))
    }
}

/// Scores each row of `data`, with what `policy` would have done, and adds to the `notes`.
pub(crate) fn scores(
    reference: &Reference,
    data: &Path,
    errors: bool,
    policy: Option<&Policy>,
    may_omit_actions: bool,
    mut notes: Vec<String>,
) -> Result<Scores, Error> {
    let score = |policy: Option<&Policy>| {
        let scorer = Scorer::read(reference, data, errors, policy.is_some())?;
        anyhow::Ok((scorer.rows().collect_vec(), policy.map(|policy| scorer.shadow(policy))))
    };
    let (rows, shadow) = match score(policy) {
        // Actions need rows in order, as distances do not.
        Err(error) if policy.is_some() && may_omit_actions => {
            notes.push(format!("no actions are shown: {}", Error::from(error).message));
            score(None)?
        }
        scored => scored?,
    };
    match rows.iter().filter(|row| row.is_none()).count() {
        0 => {}
        blank => {
            notes.push(format!("{blank} rows have a blank cell or are no step, and are left without a score"))
        }
    }
    if let Some(held) = shadow.as_ref().map(|shadow| shadow.held).filter(|&held| held > 0) {
        notes.push(format!("a formula has no value on {held} rows, where the policy holds its last action"));
    }
    Ok(Scores { rows, shadow, notes })
}

/// For each role, the job that has it and is nearest behind this one, or is this one. It looks neither behind a
/// dataset nor behind another policy, where the stages belong to other data or to another model.
pub(crate) fn nearest_by_role(jobs: &[Job], job: usize) -> BTreeMap<&'static str, usize> {
    let (mut nearest, mut unvisited) = (BTreeMap::new(), VecDeque::from([job]));
    while let Some(i) = unvisited.pop_front() {
        let Job { kind, inputs, .. } = &jobs[i];
        if *nearest.entry(kind.role).or_insert(i) == i && kind.role != "dataset" {
            // Of several inputs with one role, the one that it reads has the role's name.
            let inputs = inputs.iter().sorted_by_key(|&(slot, &input)| slot != jobs[input].kind.role);
            unvisited.extend(inputs.map(|(_, &input)| input));
        }
    }
    nearest
}

/// A job's candidates, in their order.
fn candidates(job: &Job) -> impl Iterator<Item = usize> {
    let slots = job.inputs.iter().filter(|(slot, _)| CANDIDATES.owns(slot));
    slots.sorted_by_key(|(slot, _)| CANDIDATES.member(slot)).map(|(_, &input)| input)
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
