//! Running stages as Slurm jobs, over a cache that the nodes share.

mod dispatch;
mod queue;
mod request;
mod ticket;
mod worker;

pub use request::Request;
pub use worker::work;

use crate::job::Job;
use crate::outcome::{Outcome, Outcomes, State};
use anyhow::Result;
use gelato_cache::{Hash, Store};
use queue::Queued;
use std::collections::HashSet;
use std::time::Duration;
use ticket::Ticket;

/// An outcome, with its job's id and what Slurm is doing with it.
fn with_job(planned: Outcome, job: &Queued) -> Outcome {
    let state = if job.running { State::Running } else { planned.state };
    Outcome {
        state,
        reason: format!("job {} is {}; {}", job.id, job.state, planned.reason),
        job_id: Some(job.id),
        ..planned
    }
}

/// Adds their jobs to the stages of a plan that are queued or running.
pub fn show_jobs(jobs: &[Job], plan: &mut Outcomes, store: &Store) -> Result<()> {
    if !Ticket::root(store).exists() || plan.values().all(|planned| planned.state == State::Cached) {
        return Ok(());
    }
    // The cache may be looked at from a machine outside the cluster.
    let queue = queue::queue()
        .inspect_err(|_| eprintln!("note: `squeue` gave no answer, so no jobs are shown"))
        .unwrap_or_default();
    for (i, ticket) in Ticket::all(jobs, plan.keys().copied(), store)? {
        if let Some(job) = queue.get(&ticket.name).filter(|_| plan[&i].state != State::Cached) {
            plan.insert(i, with_job(plan[&i].clone(), job));
        }
    }
    Ok(())
}

/// The tickets whose jobs are still to finish. Where Slurm cannot be asked, that is all that have not
/// said that they are done.
fn open_tickets(store: &Store) -> Result<Vec<Ticket>> {
    let folders = gelato_cache::list(&Ticket::root(store))?;
    let names = folders
        .iter()
        .filter_map(|folder| folder.file_name()?.to_str())
        .filter(|name| name.starts_with(Ticket::PREFIX));
    let mut tickets: Vec<Ticket> = names.map(|name| Ticket::named(store, name)).collect();
    match (!tickets.is_empty()).then(queue::queue) {
        Some(Ok(queue)) => tickets.retain(|ticket| queue.contains_key(&ticket.name)),
        _ => tickets.retain(|ticket| matches!(ticket.progress(), None | Some(ticket::Progress::Building(_)))),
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

/// Removes tickets, logs and copies of the binary of this age, unless any job or run is still going.
pub fn forget_jobs(store: &Store, age: Duration) -> Result<()> {
    if !Ticket::root(store).exists() || store.has_live_runs()? || !open_tickets(store)?.is_empty() {
        return Ok(());
    }
    for folder in gelato_cache::list(&Ticket::root(store))? {
        if folder.metadata()?.modified()?.elapsed().unwrap_or_default() >= age {
            gelato_cache::clear(&folder)?;
        }
    }
    Ok(())
}
