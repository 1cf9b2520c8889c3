//! What runs on a node: `gelato job`.

use super::ticket::{Progress, Ticket};
use crate::execute::build::{Build, Built};
use crate::execute::runtime::Runtime;
use crate::{Error, ErrorKind};
use anyhow::{Context, Result, bail};
use gelato_cache::{Lookup, Store};
use gelato_stages::error::hinted;
use std::collections::BTreeMap;

/// Builds the stage of a ticket. One that is interrupted reports nothing, since it may be requeued.
pub fn work(store: &Store, name: &str, runtime: Runtime) -> Result<()> {
    let ticket = Ticket::named(store, name);
    let error = match build(store, &ticket, runtime) {
        Ok(done) => return ticket.report(&done),
        Err(error) => Error::from(error),
    };
    if error.kind != ErrorKind::Interrupted {
        ticket.fail(&error)?;
    }
    Err(error.into())
}

fn build(store: &Store, ticket: &Ticket, runtime: Runtime) -> Result<Progress> {
    let order = ticket.order()?;
    let job = &order.job()?;
    let mut inputs = BTreeMap::new();
    let mut outputs = BTreeMap::new();
    let mut metrics = BTreeMap::new();
    for (name, input) in &order.inputs {
        let key = input.key(store).with_context(|| format!("its `{name}` was never built"))?;
        let Lookup::Sound(entry) = store.lookup(key)? else {
            bail!(hinted(format!("its `{name}` is missing or damaged"), "run it again"))
        };
        inputs.insert(name.clone(), key);
        outputs.insert(name.clone(), entry.output);
        metrics.insert(&name[..], entry.report.metrics);
    }
    let metrics = metrics.iter().map(|(&name, own)| (name, own)).collect();
    let recipe = job.recipe(outputs, &metrics, &|path| store.hash(path))?;
    let key = recipe.key();
    ticket.report(&Progress::Building(key))?;
    let threads = runtime.threads.current_num_threads();
    match (Build { job, recipe, inputs, forced: order.forced, store, runtime, threads }).run()? {
        Built::Here(_) => Ok(Progress::Ran(key)),
        Built::Elsewhere(_) => Ok(Progress::Cached(key)),
        Built::InputDamaged(fault) => bail!(hinted(fault, "run it again, which rebuilds that first")),
    }
}
