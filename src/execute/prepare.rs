//! What must be in place before keys can be known: downloads, and the versions in a user's Python.

use super::monitor::StageMonitor;
use super::{Console, Signals};
use crate::job::Job;
use crate::outcome::{Outcome, Outcomes, State};
use gelato_stages::envs::python;
use gelato_stages::nn::Interrupted;

/// Prepares the selected jobs. If one of them cannot be, the run ends with these outcomes.
pub fn prepare(
    jobs: &[Job],
    selected: &[usize],
    console: &Console,
    signals: &Signals,
) -> Result<(), Outcomes> {
    for &i in selected {
        let job = &jobs[i];
        let probed =
            if job.needs_python() && python::versions().is_none() { python::probe() } else { Ok(()) };
        if let Err(error) = probed
            .and_then(|()| (job.kind.prepare)(&job.settings, &StageMonitor::new(job, None, console, signals)))
        {
            let mut outcomes: Outcomes = selected
                .iter()
                .map(|&other| {
                    (other, Outcome::new(State::Skipped, format!("`{}` could not start", job.name)))
                })
                .collect();
            if !error.is::<Interrupted>() {
                outcomes.insert(i, console.failure(&job.name, &error));
            }
            return Err(outcomes);
        }
    }
    Ok(())
}
