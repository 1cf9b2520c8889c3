//! Pushing results to a remote, and pulling them, without running anything.

use super::puller::{Puller, remote_of};
use crate::plan::{Planner, Purpose, State};
use crate::{Error, Event, Pipeline, Selection, Session};
use anyhow::Context;
use gelato_cache::{Address, Hash, Haste, Lookup, Pushed, Remote, Store};
use gelato_stages::nn::Interrupted;
use itertools::Itertools;
use serde::Serialize;
use std::time::Duration;

/// A server may be silent this many times as long over a write, and a push has nothing else to do.
const SLOWER_WRITES: u32 = 6;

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
    /// The stages that had no result to copy.
    pub missing: Vec<String>,
    /// What could not be copied, and why.
    pub faults: Vec<String>,
}

impl Transfer<'_> {
    fn address(&self) -> Result<(Address, Duration), Error> {
        remote_of(self.pipeline.as_deref(), self.remote.as_deref())?.ok_or_else(|| {
            Error::invalid("there is no remote")
                .hint("set `remote` in the pipeline, or `GELATO_REMOTE`, or give `--remote`")
        })
    }
}

impl Session {
    /// Copies cached results to the remote. Any number of pushes may go on at once, and one that is cut off loses nothing.
    pub fn push(&self, transfer: Transfer, observer: &(dyn Fn(Event) + Sync)) -> Result<Transferred, Error> {
        let ((address, patience), store) = (transfer.address()?, Store::for_run(&self.cache)?);
        let mut done = Transferred { remote: address.to_string(), ..Transferred::default() };
        let mut keys: Vec<(Option<String>, Hash)> = Vec::new();
        if let Some(pipeline) = transfer.pipeline.filter(|_| !transfer.all) {
            let selected = pipeline.select(&[])?;
            pipeline.check(&selected)?;
            for (i, planned) in
                Planner::new(pipeline, &store, Purpose::Read).plan(&selected, &self.threads)?
            {
                match planned.entry {
                    Some(entry) => keys.push((Some(pipeline.jobs[i].label()), entry.recipe.key())),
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
        for (label, key) in keys.into_iter().unique_by(|(_, key)| *key) {
            match store.verify(key)? {
                Lookup::Sound(entry) => {
                    match remote.push(&store, &entry, transfer.force).with_context(cannot)? {
                        Pushed::Present => done.present += 1,
                        Pushed::Sent { bytes } => {
                            done.copied += 1;
                            let label = label.unwrap_or(entry.recipe.kind);
                            self.runtime(observer)
                                .say(&label, format!("pushed {}", bytesize::ByteSize(bytes)));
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
    /// its keys depend on that.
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
            let plan = puller.plan(&Planner::new(pipeline, &store, Purpose::Run), &pipeline.select(&[])?)?;
            let (cached, missing): (Vec<_>, Vec<_>) =
                plan.iter().partition(|(_, own)| own.state == State::Cached);
            done.missing = missing.into_iter().map(|(&i, _)| pipeline.jobs[i].label()).collect();
            here = cached.into_iter().map(|(_, own)| own.key()).unique().count();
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
        let faults = tally.faults.iter().map(ToString::to_string).collect();
        Ok(Transferred {
            copied: tally.pulled.len(),
            present: here.saturating_sub(tally.pulled.len()),
            faults,
            ..done
        })
    }
}
