//! Taking results from a remote in place of computing them. Whatever goes wrong there costs only a warning.

use super::runtime::Runtime;
use crate::pipeline::RemoteChoice;
use crate::plan::{Outcomes, Planner, State};
use crate::{Error, Event, Pipeline};
use anyhow::Result;
use gelato_cache::{Address, Claim, Damaged, Entry, Hash, Haste, Lookup, Remote, Stopped, Store, Unwritable};
use rayon::prelude::*;
use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// How long a remote may stay silent, where no pipeline says.
const PATIENCE: Duration = Duration::from_secs(10);

/// The remote that is `given`, else the pipeline's, else that of `GELATO_REMOTE`, and how long it may stay silent.
pub fn remote_of(
    pipeline: Option<&Pipeline>,
    given: Option<&str>,
) -> Result<Option<(Address, Duration)>, Error> {
    let (own, patience) = pipeline.map_or((None, PATIENCE), Pipeline::remote);
    let text = match (given, own) {
        (Some(text), _) => Some(text.to_owned()),
        (None, Some(RemoteChoice::Address(text))) => Some(text),
        (None, Some(RemoteChoice::Switch(false))) => None,
        _ => std::env::var("GELATO_REMOTE").ok().filter(|text| !text.is_empty()),
    };
    let address = text.map(|text| Address::parse(&text)).transpose().map_err(|error| {
        Error::invalid(error).hint(
            "write a folder or `s3://BUCKET/PREFIX`; `AWS_ENDPOINT_URL` names another server than Amazon's",
        )
    })?;
    Ok(address.map(|address| (address, patience)))
}

pub struct Puller<'a> {
    address: (Address, Duration),
    haste: Haste,
    /// It is opened when it is first needed, so a run that finds all cached never waits for it.
    remote: OnceLock<Option<Remote<'a>>>,
    runtime: Runtime<'a>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
pub struct Tally {
    asked: HashSet<Hash>,
    pub pulled: HashSet<Hash>,
    pub faults: Vec<Error>,
    pub is_given_up: bool,
}

impl<'a> Puller<'a> {
    pub fn new(address: (Address, Duration), haste: Haste, runtime: Runtime<'a>) -> Self {
        Self { address, haste, runtime, remote: OnceLock::new(), tally: Mutex::default() }
    }

    pub fn for_run(address: (Address, Duration), runtime: Runtime<'a>) -> Self {
        Self::new(address, Haste::RatherCompute, runtime)
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the remote has refused a request, in a way that could mean only that a file is missing.
    pub fn was_denied(&self) -> bool {
        self.remote.get().is_some_and(|remote| remote.as_ref().is_some_and(Remote::was_denied))
    }

    /// One damaged entry says nothing of the others. After any other fault, the remote is asked no more.
    fn fault(&self, label: &str, error: anyhow::Error) {
        let (mut tally, address, is_damage) = (self.tally(), &self.address.0, error.is::<Damaged>());
        if error.is::<Stopped>() || tally.is_given_up {
            return;
        }
        tally.is_given_up = !is_damage;
        let (fault, hint) = match is_damage {
            true => (
                format!("cannot pull `{label}` from `{address}`"),
                "once it has run here, `gelato cache push` mends the remote",
            ),
            false if error.is::<Unwritable>() => (
                format!("cannot pull `{label}`"),
                "make room there, as with `gelato cache gc`, or choose another `--cache-dir`",
            ),
            false => (
                format!("cannot read the remote `{address}`"),
                "a run goes on without it; `--set remote=false` does not ask it",
            ),
        };
        let fault = Error::from(error).within(fault).hint(hint);
        self.runtime.emit(Event::Warning(fault.clone()));
        tally.faults.push(fault);
    }

    /// Fills the claim's draft, if the remote has its key and has not been asked for it before.
    pub fn fetch(&self, label: &str, claim: &Claim) -> Option<Entry> {
        if self.tally().is_given_up || !self.tally().asked.insert(claim.key) {
            return None;
        }
        let open = || {
            Remote::open(&self.address.0, self.address.1, self.runtime.stop)
                .map_err(|error| self.fault(label, error))
                .ok()
        };
        let fetched = self.remote.get_or_init(open).as_ref()?.fetch(claim, self.haste);
        let entry = fetched.map_err(|error| self.fault(label, error)).ok()??;
        self.tally().pulled.insert(claim.key);
        self.runtime.say(label, "pulled from the remote");
        Some(entry)
    }

    /// Whether the key has come into the store. One that another run is building is left to it.
    pub fn pull(&self, label: &str, key: Hash, store: &Store) -> Result<bool> {
        let Some(claim) = store.try_claim(key)? else { return Ok(false) };
        if matches!(store.lookup(key)?, Lookup::Sound(_)) {
            return Ok(true);
        }
        let Some(entry) = self.fetch(label, &claim) else { return Ok(false) };
        claim.publish(entry.recipe, entry.report).map(|_| true)
    }

    /// The plan, once all that the remote has of it is pulled. Each entry that arrives gives further keys.
    pub fn plan(&self, planner: &Planner, selected: &[usize]) -> Result<Outcomes> {
        // No chain of stages is longer than this, so a disk that damages what is written cannot hold it up.
        for _ in selected {
            let plan = planner.plan(selected, self.runtime.threads)?;
            let stale = plan
                .iter()
                .filter(|(i, planned)| planned.state == State::Stale && !planner.forced.contains(i));
            let keys: Vec<_> =
                stale.filter_map(|(&i, planned)| Some((planner.jobs[i].label(), planned.key()?))).collect();
            let pull = |(label, key): &(String, Hash)| self.pull(label, *key, planner.store);
            let arrived: Vec<bool> =
                self.runtime.threads.install(|| keys.par_iter().map(pull).collect::<Result<_>>())?;
            if !arrived.contains(&true) {
                return Ok(plan);
            }
        }
        planner.plan(selected, self.runtime.threads)
    }

    pub fn give_reasons(&self, outcomes: &mut Outcomes) {
        let pulled = &self.tally().pulled;
        for outcome in outcomes.values_mut().filter(|own| own.key().is_some_and(|key| pulled.contains(&key)))
        {
            outcome.reason = "pulled from the remote".to_owned();
        }
    }
}
