//! What must be in place before keys can be known: downloads, and the versions in a user's Python.

use super::monitor::StageMonitor;
use super::runtime::Runtime;
use crate::pipeline::Job;
use crate::plan::{Outcome, Outcomes, State};
use gelato_base::monitor::Interrupted;
use gelato_control::envs::python;

/// Prepares the selected jobs. If one of them cannot be, the run ends with these outcomes.
pub fn prepare(jobs: &[Job], selected: &[usize], runtime: Runtime) -> Result<(), Outcomes> {
    for &i in selected {
        let job = &jobs[i];
        let probed =
            if job.needs_python() && python::versions().is_none() { python::probe() } else { Ok(()) };
        if let Err(error) =
            probed.and_then(|()| (job.kind.prepare)(&job.settings, &StageMonitor::new(job, None, runtime)))
        {
            return Err(not_started(jobs, selected, i, error, runtime));
        }
    }
    Ok(())
}

/// The outcomes of a run that ends before it begins, because one job could not start.
pub fn not_started(
    jobs: &[Job],
    selected: &[usize],
    job: usize,
    error: anyhow::Error,
    runtime: Runtime,
) -> Outcomes {
    let skipped = Outcome::new(State::Skipped, format!("`{}` could not start", jobs[job].name));
    let mut outcomes: Outcomes = selected.iter().map(|&other| (other, skipped.clone())).collect();
    if !error.is::<Interrupted>() {
        outcomes.insert(job, runtime.failure(&jobs[job].label(), error));
    }
    outcomes
}

/// Sets up the Python that the plan's jobs need, for nodes that may have no network.
pub fn prepare_python(jobs: &[Job], plan: &Outcomes, runtime: Runtime) -> anyhow::Result<()> {
    let needy = plan.iter().find(|&(&i, planned)| planned.state != State::Cached && jobs[i].needs_python());
    needy
        .into_iter()
        .try_for_each(|(&i, _)| python::interpreter(&StageMonitor::new(&jobs[i], None, runtime)).map(drop))
}
