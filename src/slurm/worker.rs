//! What runs on a node: `gelato job`.

use super::ticket::{Progress, Ticket};
use crate::execute::{Build, Built, Console, Signals};
use anyhow::{Context, Result, bail};
use gelato_cache::{Lookup, Store};
use gelato_stages::nn::Interrupted;
use std::collections::BTreeMap;

/// Builds the stage of a ticket. One that is interrupted reports nothing, since it may be requeued.
pub fn work(store: &Store, name: &str, signals: &Signals) -> Result<()> {
    let ticket = Ticket::named(store, name);
    match build(store, &ticket, signals) {
        Ok(done) => ticket.report(&done),
        Err(error) if error.is::<Interrupted>() => Err(error),
        Err(error) => ticket.report(&Progress::Failed(format!("{error:#}"))).and(Err(error)),
    }
}

fn build(store: &Store, ticket: &Ticket, signals: &Signals) -> Result<Progress> {
    let order = ticket.order()?;
    let (job, mut keys, mut outputs) = (&order.job()?, BTreeMap::new(), BTreeMap::new());
    for (role, input) in &order.inputs {
        let key = input.key(store).with_context(|| format!("its `{role}` was never built"))?;
        let Lookup::Sound(entry) = store.lookup(key)? else {
            bail!("its `{role}` is missing or damaged\nhint: run it again")
        };
        let known = (job.kind.inputs)(&job.settings, job.env.as_ref())
            .into_iter()
            .chain(job.kind.optional_inputs.iter().copied())
            .find(|own| own == role);
        keys.insert(known.with_context(|| format!("it reads no `{role}`"))?, key);
        outputs.insert(role.clone(), entry.output);
    }
    let recipe = job.recipe(outputs, &|path| store.hash(path))?;
    let key = recipe.key();
    ticket.report(&Progress::Building(key))?;
    match (Build {
        job,
        recipe,
        inputs: keys,
        forced: order.forced,
        store,
        console: &Console::default(),
        signals,
    })
    .run()?
    {
        Built::Here(_) => Ok(Progress::Ran(key)),
        Built::Elsewhere(_) => Ok(Progress::Cached(key)),
        Built::InputDamaged(fault) => bail!("{fault}\nhint: run it again, which rebuilds that first"),
    }
}
