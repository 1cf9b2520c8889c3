//! Pushing results to a remote, and pulling them.

use super::privacy;
use super::puller::{Puller, remote_of};
use crate::plan::{Outcomes, Planner, Purpose, State};
use crate::{Engine, Error, Event, Pipeline, RunOptions, Selection};
use anyhow::Context;
use gelato_base::monitor::Interrupted;
use gelato_cache::{Address, Hash, Haste, Lookup, Pushed, Remote, Store};
use gelato_logs::listed;
use itertools::Itertools;
use serde::Serialize;
use std::time::Duration;

/// A server may be silent this many times as long over a write, and a push has nothing else to do.
const SLOWER_WRITES: u32 = 6;

/// The most files of an entry that a push names.
const FILES_NAMED: usize = 4;

/// What to push or to pull.
#[derive(Default)]
pub struct Transfer<'a> {
    /// The pipeline whose stages move, and which may name the remote.
    pub pipeline: Option<&'a mut Pipeline>,
    /// Whether every entry moves, as it does with no pipeline.
    pub all: bool,
    /// The remote, in place of the pipeline's or that of `GELATO_REMOTE`.
    pub remote: Option<String>,
    /// Whether a push sends even what the remote has.
    pub force: bool,
}

/// What a push or a pull did. It serialises as the document that `--json` prints.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Transferred {
    /// The remote's address.
    pub remote: String,
    /// The entries that were copied.
    pub copied: usize,
    /// Those that were there already.
    pub present: usize,
    /// The stages that a push kept here, since they hold rows of the user's files.
    pub withheld: Vec<String>,
    /// Those that a pull made here for that reason.
    pub made: Vec<String>,
    /// The stages that had no result to copy.
    pub missing: Vec<String>,
    /// What could not be copied, and why.
    pub faults: Vec<String>,
    /// What else the user should know.
    pub notes: Vec<String>,
}

impl Transfer<'_> {
    fn address(&self) -> Result<(Address, Duration), Error> {
        remote_of(self.pipeline.as_deref(), self.remote.as_deref())?.ok_or_else(|| {
            Error::invalid("there is no remote")
                .hint("set `remote` in the pipeline, or `GELATO_REMOTE`, or give `--remote`")
        })
    }
}

impl Engine {
    /// Copies cached results to the remote, but for those that hold rows of the user's files, unless the pipeline has
    /// `share_logs`. Any number of pushes may go on at once, and one that is cut off loses nothing.
    pub fn push(&self, transfer: Transfer, observer: &(dyn Fn(Event) + Sync)) -> Result<Transferred, Error> {
        let ((address, patience), store) = (transfer.address()?, Store::for_run(&self.cache)?);
        let mut done = Transferred { remote: address.to_string(), ..Transferred::default() };
        let shares_logs = transfer.pipeline.as_deref().is_some_and(Pipeline::shares_logs);
        // Each with its stage's label and whether that holds rows, where a pipeline tells.
        let mut keys: Vec<(Option<(String, bool)>, Hash)> = Vec::new();
        if let Some(pipeline) = transfer.pipeline.filter(|_| !transfer.all) {
            let selected = pipeline.select(&[])?;
            pipeline.check(&selected)?;
            let holders = privacy::holders(&pipeline.jobs);
            for (i, planned) in
                Planner::new(pipeline, &store, Purpose::Read).plans(&selected, &self.threads)?.remove(0)
            {
                match planned.entry {
                    Some(entry) => {
                        keys.push((Some((pipeline.jobs[i].label(), holders[i])), entry.recipe.key()))
                    }
                    None => done.missing.push(pipeline.jobs[i].label()),
                }
            }
        } else {
            keys.extend(store.holdings()?.iter().filter(|own| own.finished).map(|own| (None, own.key)));
        }

        let cannot = || format!("cannot push to `{address}`");
        if let Address::Folder(folder) = &address {
            std::fs::create_dir_all(folder).with_context(cannot)?;
        }
        let remote = Remote::open(&address, SLOWER_WRITES * patience, &self.stop).with_context(cannot)?;
        for (stage, key) in keys.into_iter().unique_by(|(_, key)| *key) {
            match store.verify(key)? {
                Lookup::Sound(entry) => {
                    let (label, holds_rows) = match stage {
                        Some((label, holds_rows)) => {
                            (label, holds_rows || entry.report.private == Some(true))
                        }
                        None => (
                            format!("{} {:.12}", entry.recipe.kind, key.to_string()),
                            privacy::entry_holds_rows(&entry, self.catalogue),
                        ),
                    };
                    if holds_rows && !shares_logs {
                        done.withheld.push(label);
                        continue;
                    }
                    let Some(entry) = privacy::fit_to_send(*entry, self.catalogue) else {
                        done.notes.push(format!(
                            "`{label}` stays here, since another release stored it with its command's words or paths; \
                             `gelato run` makes it again without them"
                        ));
                        continue;
                    };
                    match remote.push(&store, &entry, transfer.force).with_context(cannot)? {
                        Pushed::Present => done.present += 1,
                        Pushed::Sent { bytes } => {
                            done.copied += 1;
                            let names: Vec<&String> = entry.files.keys().collect();
                            let files = if names.is_empty() {
                                "no files".to_owned()
                            } else {
                                listed(&names, FILES_NAMED)
                            };
                            let rows = if holds_rows { ", with logged rows" } else { "" };
                            let size = bytesize::ByteSize(bytes);
                            self.runtime(observer).say(
                                &label,
                                format!("pushed {size}: its settings, metrics and {files}{rows}"),
                            );
                        }
                    }
                }
                Lookup::Damaged(fault) => {
                    observer(Event::Warning(
                        Error::invalid(&fault[..]).hint("the next run that needs it rebuilds it"),
                    ));
                    done.faults.push(fault);
                }
                Lookup::Missing => {}
            }
        }
        Ok(done)
    }

    /// Copies results from the remote, each checked against its hash. A pipeline's data is downloaded first, since
    /// its keys depend on that. So are the stages made that a push withholds, where others read them.
    pub fn pull(&self, transfer: Transfer, observer: &(dyn Fn(Event) + Sync)) -> Result<Transferred, Error> {
        let ((address, patience), runtime) = (transfer.address()?, self.runtime(observer));
        let (store, puller) =
            (Store::for_run(&self.cache)?, Puller::new((address.clone(), patience), Haste::Patient, runtime));
        let mut done = Transferred { remote: address.to_string(), ..Transferred::default() };
        let mut here = 0;
        if let Some(pipeline) = transfer.pipeline.filter(|_| !transfer.all) {
            pipeline.check(&pipeline.select(&[])?)?;
            if self.prepare(pipeline, &Selection::default(), runtime)?.is_some() {
                return Err(anyhow::anyhow!("the pipeline's keys cannot be worked out").into());
            }
            let (plan, made) = self.pull_stages(pipeline, &store, &puller, observer)?;
            let (cached, missing): (Vec<_>, Vec<_>) =
                plan.iter().partition(|(_, own)| own.state == State::Cached);
            done.missing = missing.into_iter().map(|(&i, _)| pipeline.jobs[i].label()).collect();
            here = cached.into_iter().map(|(_, own)| own.key()).unique().count().saturating_sub(made.len());
            done.made = made;
        } else {
            let keys = Remote::open(&address, patience, &self.stop).and_then(|remote| remote.keys());
            for key in keys.with_context(|| format!("cannot read the remote `{address}`"))? {
                here += usize::from(puller.pull(&format!("{:.12}", key.to_string()), key, &store)?);
            }
        }
        if runtime.stopping() {
            return Err(anyhow::Error::from(Interrupted).into());
        }
        let tally = puller.tally();
        if tally.pulled.is_empty() && puller.was_denied() {
            let note = "the server answered 403: either it has no such entries, or these credentials may not read them";
            done.notes.push(note.to_owned());
        }
        let faults = tally.faults.iter().map(ToString::to_string).collect();
        Ok(Transferred {
            copied: tally.pulled.len(),
            present: here.saturating_sub(tally.pulled.len()),
            faults,
            ..done
        })
    }

    /// The plan once all has been pulled that can be, and the stages that were made on the way, since they hold the
    /// user's rows and later keys depend on their bytes.
    fn pull_stages(
        &self,
        pipeline: &mut Pipeline,
        store: &Store,
        puller: &Puller,
        observer: &(dyn Fn(Event) + Sync),
    ) -> Result<(Outcomes, Vec<String>), Error> {
        let (holders, mut made) = (privacy::holders(&pipeline.jobs), Vec::new());
        loop {
            let plan = puller.plan(&Planner::new(pipeline, store, Purpose::Run), &pipeline.select(&[])?)?;
            let jobs = &pipeline.jobs;
            let is_read = |i: usize| jobs.iter().any(|job| job.inputs.values().contains(&i));
            let due = plan.iter().filter(|&(&i, own)| own.state == State::Stale && holders[i] && is_read(i));
            let until =
                due.map(|(&i, _)| jobs[i].label()).filter(|label| !made.contains(label)).collect_vec();
            if until.is_empty() || puller.tally().is_given_up || self.runtime(observer).stopping() {
                return Ok((plan, made));
            }
            made.extend(until.clone());
            let options =
                RunOptions { selection: Selection { until, force: Vec::new() }, ..RunOptions::default() };
            let status = self.run_with(pipeline, &options, None, observer)?;
            if let Some(stage) = status.stages.iter().find(|stage| stage.state == State::Failed) {
                return Err(anyhow::anyhow!("`{}` failed, and later keys depend on it", stage.label).into());
            }
        }
    }
}
