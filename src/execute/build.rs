//! Building one job: claim its key, check its inputs, run it, publish it.

use super::monitor::StageMonitor;
use super::{Console, Signals};
use crate::job::Job;
use anyhow::{Result, ensure};
use gelato_cache::{Claim, Entry, Hash, Lookup, Recipe, Report, Store};
use gelato_stages::kinds::Context;
use gelato_stages::nn::{DeviceKind, Interrupted};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub struct Build<'a> {
    pub job: &'a Job,
    pub recipe: Recipe,
    /// The key of each input.
    pub inputs: BTreeMap<&'static str, Hash>,
    pub forced: bool,
    pub store: &'a Store,
    pub console: &'a Console,
    pub signals: &'a Signals,
}

pub enum Built {
    Here(Entry),
    /// Another run published it while this one waited.
    Elsewhere(Entry),
    /// Nothing ran, because a file that it would read is not what was stored.
    InputDamaged(String),
}

impl<'a> Build<'a> {
    pub fn run(self) -> Result<Built> {
        let (job, store, key) = (self.job, self.store, self.recipe.key());
        let claim = self.claim()?;
        if let (false, Lookup::Sound(entry)) = (self.forced, store.lookup(key)?) {
            return Ok(Built::Elsewhere(*entry));
        }
        for (role, &input) in &self.inputs {
            match store.verify(input)? {
                Lookup::Sound(entry) if entry.output == self.recipe.inputs[*role] => {}
                Lookup::Damaged(fault) => return Ok(Built::InputDamaged(fault)),
                _ => return Ok(Built::InputDamaged(format!("its `{role}` is no longer in the cache"))),
            }
        }

        let start = Instant::now();
        let monitor = StageMonitor::new(job, Some(&claim), self.console, self.signals);
        let lease = job.device.unwrap_or(DeviceKind::Cpu).lease()?;
        let context = Context {
            inputs: self.inputs.iter().map(|(&role, &input)| (role, store.files(input))).collect(),
            env: job.env.as_ref(),
            device: lease.device.clone(),
            monitor: &monitor,
        };
        let metrics = (job.kind.run)(&job.settings, &context, &claim.begin()?)?;
        let (notes, curves) = monitor.finish();

        let as_read = job.recipe(self.recipe.inputs.clone(), &|path| store.hash_afresh(path))?;
        ensure!(
            as_read == self.recipe,
            "{} while the stage ran\nhint: run it again",
            as_read.changes_since(&self.recipe).join(", ")
        );
        if !curves.is_empty() {
            claim.attach("curves.json", &serde_json::to_vec(&curves)?)?;
        }
        let report = Report {
            settings: job.settings.clone(),
            seconds: start.elapsed().as_secs_f64(),
            source: gelato_stages::SOURCE.to_owned(),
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
                self.console
                    .say(&self.job.label(), "waiting for another run, which is building the same stage");
            }
            ensure!(self.signals.caught().is_none(), Interrupted);
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}
