//! The one planner, which compares jobs with the cache. It starts no Python and no download.

mod absent;
mod earlier;
mod outcome;
mod past;

pub use outcome::{Outcome, Outcomes, State};

use crate::kind::{InputMetrics, Work};
use crate::pipeline::{Job, Pipeline, conceal};
use anyhow::{Result, bail};
use earlier::{Earlier, Wanted};
use gelato_cache::{Entry, Hash, Lookup, Recipe, Store};
use past::Past;
use rayon::ThreadPool;
use rayon::prelude::*;
use std::collections::BTreeMap;

/// The stages that a plan or a run covers. Each is named by its label, or with all its variants by its name.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Only these stages and those that they read. With none, every stage.
    pub until: Vec<String>,
    /// Stages to run even if they are cached.
    pub force: Vec<String>,
}

/// What a plan is for, which decides what counts as cached.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Only a sound entry of the kind's present revision.
    Run,
    /// Failing that, an entry of an earlier release, so that what users have trained stays usable.
    Read,
    /// Also an entry's record, whose files garbage collection may have taken, or whose data is not here.
    Report,
}

pub struct Planner<'a> {
    pub jobs: &'a [Job],
    pub store: &'a Store,
    pub past: Past,
    /// Jobs to run even if they are cached.
    pub forced: Vec<usize>,
    purpose: Purpose,
    pipeline: &'a Pipeline,
    earlier: Earlier,
}

impl<'a> Planner<'a> {
    /// A planner that forces nothing.
    pub fn new(pipeline: &'a Pipeline, store: &'a Store, purpose: Purpose) -> Self {
        let past = Past::new(store.history(pipeline.file()));
        Self {
            jobs: &pipeline.jobs,
            store,
            past,
            forced: Vec::new(),
            purpose,
            pipeline,
            earlier: Earlier::default(),
        }
    }

    /// The state of each selected job, as far as it can be known without running any.
    pub fn plan(&self, selected: &[usize], threads: &ThreadPool) -> Result<Outcomes> {
        let results = |plan: &Outcomes| plan.values().filter(|outcome| outcome.entry.is_some()).count();
        let fullest = self.plans(selected, threads)?.into_iter().rev().max_by_key(results);
        Ok(fullest.expect("there is always the newest"))
    }

    /// The plan that takes each job's newest entry, and while results are missing, those that take older ones. A run that
    /// has made only the dataset again must not hide the policy that rests on the one before.
    pub fn plans(&self, selected: &[usize], threads: &ThreadPool) -> Result<Vec<Outcomes>> {
        let mut plans: Vec<Outcomes> = Vec::new();
        loop {
            let plan = self.plan_back(selected, plans.len(), threads)?;
            let is_new = plans
                .last()
                .is_none_or(|last| last.values().map(Outcome::key).ne(plan.values().map(Outcome::key)));
            let is_last = self.purpose == Purpose::Run
                || !is_new
                || plan.iter().all(|(&i, own)| own.entry.is_some() || self.jobs[i].is_newer_than_a_release());
            plans.extend(is_new.then_some(plan));
            if is_last {
                return Ok(plans);
            }
        }
    }

    /// The plan that passes over up to this many of each job's newest entries.
    fn plan_back(&self, selected: &[usize], back: usize, threads: &ThreadPool) -> Result<Outcomes> {
        // Jobs that lie equally deep in the graph do not read each other.
        let mut depths = vec![0; self.jobs.len()];
        for &i in selected {
            depths[i] = self.jobs[i].inputs.values().map(|&input| depths[input] + 1).max().unwrap_or(0);
        }
        let (mut outcomes, mut order) = (Outcomes::new(), selected.to_vec());
        order.sort_by_key(|&i| depths[i]);
        for layer in order.chunk_by(|&a, &b| depths[a] == depths[b]) {
            let assess = |&i: &usize| Ok((i, self.assess_back(i, &outcomes, back)?));
            let assessed: Vec<Result<_>> = threads.install(|| layer.par_iter().map(assess).collect());
            outcomes.extend(assessed.into_iter().collect::<Result<Vec<_>>>()?);
        }
        Ok(outcomes)
    }

    /// One job's state, given those of the jobs before it.
    pub fn assess(&self, i: usize, earlier: &Outcomes) -> Result<Outcome> {
        self.assess_back(i, earlier, 0)
    }

    fn assess_back(&self, i: usize, earlier: &Outcomes, back: usize) -> Result<Outcome> {
        let job = &self.jobs[i];
        if let Some(&key) = self.pipeline.recorded_keys.get(&job.name) {
            return self.as_recorded(key);
        }
        let mut inputs = BTreeMap::new();
        let mut awaited = None;
        for (name, &input) in &job.inputs {
            let Outcome { entry, same_but_for_side_file, .. } = &earlier[&input];
            match entry.as_ref().or(job.unread(name).and(same_but_for_side_file.as_deref())) {
                Some(entry) => drop(inputs.insert(&name[..], entry)),
                // An earlier release may have stored the job's result without it.
                None if self.purpose != Purpose::Run && self.jobs[input].is_newer_than_a_release() => {}
                None => awaited = awaited.max(Some(input)),
            }
        }
        let fingerprints = job.fingerprints(&|path| self.store.hash(path));
        if self.purpose == Purpose::Report
            && (fingerprints.is_err() || job.awaits_download())
            && let Some(entry) = absent::last_entry(job, self.jobs, &inputs, &self.past.history, self.store)
        {
            return Ok(Outcome::of_entry(State::Cached, absent::NOTE.to_owned(), entry));
        }
        let fingerprints = fingerprints?;
        let hashes =
            inputs.iter().map(|(&name, entry)| (name.to_owned(), job.input_hash(name, entry))).collect();
        let mut recipe = job.recipe_of(fingerprints.clone(), hashes);

        if let Some(latest) = awaited {
            // Its inputs may come out the same, so only its own settings can be compared yet.
            let mut reasons = Vec::new();
            if let Some(last) = self.past.nearest(job, &recipe, self.jobs) {
                recipe.inputs = last.inputs.clone();
                reasons = changes(job, &recipe, last);
            }
            reasons.push(format!("waits for `{}`", self.jobs[latest].name));
            return Ok(Outcome::new(State::Waiting, reasons.join(", ")));
        }

        let wanted = Wanted {
            pipeline: self.pipeline,
            job: i,
            recipe: &recipe,
            fingerprints: &fingerprints,
            inputs: &inputs,
        };
        if let Some(entry) = self.readable(&wanted, back)? {
            let is_outdated = entry.recipe != recipe;
            return Ok(Outcome { is_outdated, ..Outcome::of_entry(State::Cached, String::new(), entry) });
        }
        let key = recipe.key();
        let reason = match self.store.lookup(key)? {
            _ if self.forced.contains(&i) => "forced".to_owned(),
            Lookup::Sound(entry) => return Ok(Outcome::of_entry(State::Cached, String::new(), *entry)),
            Lookup::Damaged(fault) => fault,
            Lookup::Missing => self.why_missing(&wanted),
        };
        let state = if self.store.is_claimed(key) { State::Running } else { State::Stale };
        let same_but_for_side_file = self.same_but_for_side_file(job, &recipe)?;
        Ok(Outcome { recipe: Some(recipe), same_but_for_side_file, ..Outcome::new(state, reason) })
    }

    /// The state of a past run's stage. It can be read, and never run.
    fn as_recorded(&self, key: Hash) -> Result<Outcome> {
        let entry = match self.purpose {
            Purpose::Run => {
                bail!("a past run cannot be planned or run; `gelato runs toml` gives a file that can")
            }
            Purpose::Report => self.store.recall(key),
            Purpose::Read => match self.store.lookup(key)? {
                Lookup::Sound(entry) => Some(*entry),
                Lookup::Damaged(_) | Lookup::Missing => None,
            },
        };
        Ok(match entry {
            Some(entry) => Outcome::of_entry(State::Cached, String::new(), entry),
            None => Outcome::new(State::Stale, "its output is no longer in the cache"),
        })
    }

    fn why_missing(&self, wanted: &Wanted) -> String {
        let (job, recipe) = (&self.jobs[wanted.job], wanted.recipe);
        let last = self.past.nearest(job, recipe, self.jobs);
        // Only what was stored before a correction can be of a lower revision, so the cache is seldom searched.
        let earlier = last
            .is_none_or(|last| last.revision < recipe.revision)
            .then(|| self.earlier.recipes(wanted, self.store));
        match (earlier.unwrap_or_default().first(), last) {
            (Some(old), _) if old.revision < recipe.revision => {
                format!("revision: {} -> {}", old.revision, recipe.revision)
            }
            (_, Some(last)) if last == recipe => "its output is no longer in the cache".to_owned(),
            (_, Some(last)) | (Some(&last), None) => changes(job, recipe, last).join(", "),
            (None, None) => "not run yet".to_owned(),
        }
    }

    /// The job's last entry, if only its side settings have been edited since. Some of its readers are then known to be cached.
    fn same_but_for_side_file(&self, job: &Job, recipe: &Recipe) -> Result<Option<Box<Entry>>> {
        let side_settings = job.traits().side_settings;
        if side_settings.is_empty() {
            return Ok(None);
        }
        let without_them = |recipe: &Recipe| {
            let mut recipe = recipe.clone();
            recipe.settings.retain(|name, _| !side_settings.contains(&&name[..]));
            recipe
        };
        let last = self.past.nearest(job, recipe, self.jobs);
        let Some(last) = last.filter(|&last| last != recipe && without_them(last) == without_them(recipe))
        else {
            return Ok(None);
        };
        Ok(match self.store.lookup(last.key())? {
            Lookup::Sound(entry)
                if (job.kind.traits)(&entry.report.settings).side_settings == side_settings =>
            {
                Some(entry)
            }
            _ => None,
        })
    }

    /// The newest entry but `back`, or else the oldest, where the purpose allows more than a run does.
    fn readable(&self, wanted: &Wanted, back: usize) -> Result<Option<Entry>> {
        if self.purpose == Purpose::Run {
            return Ok(None);
        }
        let older = std::iter::once_with(|| self.earlier.recipes(wanted, self.store)).flatten();
        let mut found = Vec::new();
        for key in std::iter::once(wanted.recipe).chain(older).map(Recipe::key) {
            match self.purpose {
                Purpose::Report => found.extend(self.store.recall(key)),
                _ => match self.store.lookup(key)? {
                    Lookup::Sound(entry) => found.push(*entry),
                    Lookup::Damaged(_) => break,
                    Lookup::Missing => {}
                },
            }
            if found.len() > back {
                break;
            }
        }
        Ok(found.pop())
    }
}

/// How a recipe differs from an earlier one, which may spell out what is now concealed.
fn changes(job: &Job, recipe: &Recipe, old: &Recipe) -> Vec<String> {
    let changes =
        recipe.changes_since(&Recipe { settings: conceal(job.kind, old.settings.clone()), ..old.clone() });
    if changes.is_empty() && recipe != old { recipe.changes_since(old) } else { changes }
}

pub fn input_metrics<'a>(job: &'a Job, plan: &'a Outcomes) -> InputMetrics<'a> {
    let of_input =
        |(name, input): (&'a String, _)| Some((&name[..], &plan.get(input)?.entry.as_ref()?.report.metrics));
    job.inputs.iter().filter_map(of_input).collect()
}

/// The work that a job will really do, as far as its inputs have been made.
pub fn expected_work(job: &Job, plan: &Outcomes) -> Option<Work> {
    (job.catalogue.work)(job, &input_metrics(job, plan))
}

/// Brings what each stored result says up to date with the names that files and columns have now.
pub fn refresh(jobs: &[Job], plan: &mut Outcomes) {
    for i in plan.keys().copied().collect::<Vec<_>>() {
        let Some(mut entry) = plan.get_mut(&i).and_then(|outcome| outcome.entry.take()) else { continue };
        let (job, report) = (&jobs[i], &mut entry.report);
        (job.kind.refresh)(&job.settings, &input_metrics(job, plan), &mut report.metrics, &mut report.notes);
        plan.entry(i).and_modify(|outcome| outcome.entry = Some(entry));
    }
}

/// What to tell a user who is given results that a correction has since outdated.
pub fn outdated_note(jobs: &[Job], plan: &Outcomes) -> Option<String> {
    let outdated = |(&i, outcome): (&usize, &Outcome)| {
        (outcome.is_outdated || outcome.entry.as_ref()?.recipe.revision < jobs[i].kind.revision)
            .then_some(&jobs[i].name)
    };
    let name = plan.iter().find_map(outdated)?;
    Some(format!("`{name}` was made before a correction to gelato; `gelato run` makes it again"))
}
