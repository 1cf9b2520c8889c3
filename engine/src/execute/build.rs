//! Building one job: claim its key, check its inputs, run it, publish it.

use super::monitor::StageMonitor;
use super::privacy;
use super::puller::Puller;
use super::runtime::Runtime;
use crate::kind::Given;
use crate::kind::Supplied;
use crate::pipeline::Job;
use anyhow::{Result, ensure};
use gelato_base::error::hinted;
use gelato_base::machine::{DeviceKind, thread_pool};
use gelato_base::monitor::{Interrupted, Monitor};
use gelato_base::settings::keyed;
use gelato_cache::{Claim, Entry, Hash, Lookup, Recipe, Report, Store};
use gelato_programs::FILE;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub struct Build<'a> {
    pub job: &'a Job,
    pub recipe: Recipe,
    /// The key of each input.
    pub inputs: BTreeMap<String, Hash>,
    pub forced: bool,
    pub store: &'a Store,
    pub puller: Option<&'a Puller<'a>>,
    pub runtime: Runtime<'a>,
    /// Its share of the threads, for all but its training steps, which run on the session's.
    pub threads: usize,
}

pub enum Built {
    Here(Entry),
    /// Another run published it while this one waited.
    Elsewhere(Entry),
    /// The remote had it.
    Pulled(Entry),
    /// Nothing ran, because a file that it would read is not what was stored.
    InputDamaged(String),
}

impl<'a> Build<'a> {
    pub fn run(self) -> Result<Built> {
        let Self { job, store, .. } = self;
        ensure!(!self.runtime.stops(&job.label()), Interrupted);
        let claim = self.claim()?;
        if let (false, Lookup::Sound(entry)) = (self.forced, store.lookup(claim.key)?) {
            return Ok(Built::Elsewhere(*entry));
        }
        if let Some(entry) =
            self.puller.filter(|_| !self.forced).and_then(|puller| puller.fetch(&job.label(), &claim))
        {
            return claim.publish(entry.recipe, entry.report).map(Built::Pulled);
        }
        let mut entries = BTreeMap::new();
        for (name, &key) in &self.inputs {
            let entry = match store.verify(key)? {
                Lookup::Sound(entry) if job.input_hash(name, &entry) == self.recipe.inputs[name] => *entry,
                Lookup::Damaged(fault) => return Ok(Built::InputDamaged(fault)),
                _ => return Ok(Built::InputDamaged(format!("its `{name}` is no longer in the cache"))),
            };
            entries.insert(name, entry);
        }
        let supply = |(&name, entry): (&&String, &Entry)| {
            let (folder, metrics) = (store.files(self.inputs[name]), job.handed_metrics(name, entry));
            (name.clone(), Supplied { folder, metrics })
        };
        let inputs = entries.iter().map(supply).collect();

        let start = Instant::now();
        let monitor = StageMonitor::new(job, Some(&claim), self.runtime);
        if claim.inherit_checkpoints(self.recipe.earlier_keys())? {
            monitor.note("it goes on from a checkpoint of an earlier release; `-f` then trains it afresh");
        }
        let (device, folder) = (job.device.unwrap_or(DeviceKind::Cpu), &claim.begin()?);
        let given = Given { inputs, env: job.env.as_ref(), device, monitor: &monitor, folder };
        let settings = keyed(&job.kind.fields, &job.settings);
        // In the session's own pool, a thread that waits for one stage's work could take on the whole of another.
        let metrics = thread_pool(self.threads)?.install(|| (job.kind.run)(&settings, given))?;
        let (notes, curves) = monitor.finish();

        let as_read = job.recipe(self.recipe.inputs.clone(), &|path| store.hash_afresh(path))?;
        let changes = as_read.changes_since(&self.recipe);
        let hint = match changes.iter().any(|change| change.starts_with(FILE)) {
            true => "run it again; if the program writes there itself, add `\"!PATH\"` to its `sources`",
            false => "run it again",
        };
        ensure!(changes.is_empty(), hinted(format!("{} while the stage ran", changes.join(", ")), hint));
        if !curves.is_empty() {
            claim.attach("curves.json", &serde_json::to_vec(&curves)?)?;
        }
        let report = Report {
            settings: privacy::stored_settings(job.kind, &job.settings),
            private: Some(privacy::holds_rows(
                job,
                entries.values().any(|entry| privacy::entry_holds_rows(entry, job.catalogue)),
            )),
            seconds: start.elapsed().as_secs_f64(),
            source: job.catalogue.source.to_owned(),
            processor: gelato_base::machine::processor(),
            metrics,
            notes,
        };
        claim.publish(self.recipe, report).map(Built::Here)
    }

    /// Waits until no other run is building the key.
    fn claim(&self) -> Result<Claim<'a>> {
        let mut told = false;
        loop {
            if let Some(claim) = self.store.try_claim(self.recipe.key())? {
                return Ok(claim);
            }
            if !std::mem::replace(&mut told, true) {
                self.runtime
                    .say(&self.job.label(), "waiting for another run, which is building the same stage");
            }
            ensure!(!self.runtime.stops(&self.job.label()), Interrupted);
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}
