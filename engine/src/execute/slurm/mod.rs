//! Running stages as Slurm jobs, over a cache that the nodes share.

mod dispatch;
mod queue;
mod refusal;
mod script;
mod ticket;
mod worker;

pub use worker::work;

use crate::pipeline::Job;
use crate::plan::{Outcomes, State};
use anyhow::Result;
use gelato_cache::{Hash, Store};
use queue::{Whose, with_job};
use std::collections::HashSet;
use std::time::Duration;
use ticket::Ticket;

/// Adds their jobs to the stages of a plan that are queued or running. If Slurm cannot be asked, it gives a note.
pub fn show_jobs(jobs: &[Job], plan: &mut Outcomes, store: &Store) -> Result<Option<String>> {
    if !Ticket::root(store).exists() || plan.values().all(|planned| planned.state == State::Cached) {
        return Ok(None);
    }
    let tickets = Ticket::all(jobs, plan.keys().copied(), store)?;
    // The cache may be looked at from a machine outside the cluster.
    let Ok(queue) = queue::queue(Whose::Everyone, &Ticket::clusters(tickets.values())) else {
        return Ok(Some("`squeue` gave no answer, so no jobs are shown".to_owned()));
    };
    for (i, ticket) in tickets {
        if let Some(job) = queue.get(&ticket.name).filter(|_| plan[&i].state != State::Cached) {
            plan.insert(i, with_job(plan[&i].clone(), job));
        }
    }
    Ok(None)
}

/// The tickets whose jobs are still to finish. Where Slurm cannot be asked, that is all that have not
/// said that they are done.
fn open_tickets(store: &Store) -> Result<Vec<Ticket>> {
    let mut tickets = Ticket::stored(store)?;
    match (!tickets.is_empty()).then(|| queue::queue(Whose::Everyone, &Ticket::clusters(&tickets))) {
        Some(Ok(queue)) => tickets.retain(|ticket| queue.contains_key(&ticket.name)),
        _ => tickets.retain(|ticket| !ticket.has_ended()),
    }
    Ok(tickets)
}

/// The keys that queued and running jobs read or are building.
pub fn needed_keys(store: &Store) -> Result<HashSet<Hash>> {
    let needs = |ticket: Ticket| {
        let inputs = ticket.order().into_iter().flat_map(|order| order.inputs.into_values());
        inputs.filter_map(|input| input.key(store)).chain(ticket.key())
    };
    Ok(open_tickets(store)?.into_iter().flat_map(needs).collect())
}

/// Whether any job or run is still going.
pub fn is_busy(store: &Store) -> Result<bool> {
    Ok(store.has_live_runs()? || !open_tickets(store)?.is_empty())
}

/// Removes tickets, logs and copies of the binary of this age, unless the cache is busy.
pub fn forget_jobs(store: &Store, age: Duration) -> Result<()> {
    if !Ticket::root(store).exists() || is_busy(store)? {
        return Ok(());
    }
    for folder in gelato_cache::list(&Ticket::root(store))? {
        if folder.is_dir() && folder.metadata()?.modified()?.elapsed().unwrap_or_default() >= age {
            gelato_cache::clear(&folder)?;
        }
    }
    Ok(())
}
