//! What must be in place before keys can be known: downloads, and the versions in a user's Python.

use super::monitor::StageMonitor;
use super::{Console, Signals};
use crate::job::Job;
use crate::outcome::{Outcome, Outcomes, State};
use gelato_stages::data::Spec;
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

/// The shapes of a Gymnasium environment that the data depends on, which planning cannot know. They
/// are asked for only if a policy is to be trained. An environment that will not open is left to
/// fail its stage.
pub fn simulator_spec(jobs: &[Job], plan: &Outcomes, console: &Console, signals: &Signals) -> Option<Spec> {
    plan.iter().find(|&(&i, planned)| jobs[i].kind.role == "policy" && planned.state != State::Cached)?;
    let job = plan.keys().map(|&i| &jobs[i]).find(|job| job.kind.role == "dataset" && job.needs_python())?;
    let env = job.env.as_ref().filter(|env| env.id.known().is_none())?;
    Some(env.open(1, &StageMonitor::new(job, None, console, signals)).ok()?.spec().clone())
}
