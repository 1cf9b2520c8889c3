//! What runs on a node: `gelato job`.

use super::ticket::{Input, Progress, Ticket};
use crate::execute::build::{Build, Built};
use crate::execute::runtime::Runtime;
use crate::kind::Catalogue;
use crate::{Error, ErrorKind};
use anyhow::{Result, bail, ensure};
use gelato_base::error::hinted;
use gelato_base::monitor::Interrupted;
use gelato_cache::{Entry, Lookup, Store};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Builds the stage of a ticket. One that is interrupted reports nothing, since it may be requeued.
pub fn work(store: &Store, name: &str, catalogue: &'static Catalogue, runtime: Runtime) -> Result<()> {
    let ticket = Ticket::named(store, name);
    let error = match build(store, &ticket, catalogue, runtime) {
        Ok(done) => return ticket.report(&done),
        Err(error) => Error::from(error),
    };
    if error.kind != ErrorKind::Interrupted {
        ticket.fail(&error)?;
    }
    Err(error.into())
}

/// An input's entry, which another node wrote and the shared disk may not show yet.
fn awaited(name: &str, input: &Input, store: &Store, deadline: Instant, runtime: Runtime) -> Result<Entry> {
    loop {
        if let Some(Lookup::Sound(entry)) = input.key(store).map(|key| store.lookup(key)).transpose()? {
            return Ok(*entry);
        }
        ensure!(
            Instant::now() < deadline,
            hinted(format!("its `{name}` is missing or damaged"), "run it again")
        );
        ensure!(!runtime.stopping(), Interrupted);
        std::thread::sleep(Duration::from_millis(500));
    }
}

fn build(
    store: &Store,
    ticket: &Ticket,
    catalogue: &'static Catalogue,
    runtime: Runtime,
) -> Result<Progress> {
    let order = ticket.order()?;
    let job = &order.job(catalogue)?;
    let mut inputs = BTreeMap::new();
    let mut outputs = BTreeMap::new();
    let deadline = Instant::now() + Duration::from_secs_f64(order.latency_seconds);
    for (name, input) in &order.inputs {
        let entry = awaited(name, input, store, deadline, runtime)?;
        let key = entry.recipe.key();
        inputs.insert(name.clone(), key);
        outputs.insert(name.clone(), job.input_hash(name, &entry));
    }
    let recipe = job.recipe(outputs, &|path| store.hash(path))?;
    let key = recipe.key();
    ticket.report(&Progress::Building(key))?;
    let threads = runtime.threads.current_num_threads();
    match (Build { job, recipe, inputs, forced: order.forced, store, puller: None, runtime, threads })
        .run()?
    {
        Built::Here(_) => Ok(Progress::Ran(key)),
        Built::Elsewhere(_) | Built::Pulled(_) => Ok(Progress::Cached(key)),
        Built::InputDamaged(fault) => bail!(hinted(fault, "run it again, which rebuilds that first")),
    }
}
