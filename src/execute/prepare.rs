//! What must be in place before keys can be known: downloads, and the versions in a user's Python.

use super::monitor::StageMonitor;
use super::runtime::Runtime;
use crate::pipeline::Job;
use crate::plan::{Outcome, Outcomes, State};
use gelato_stages::data::Spec;
use gelato_stages::envs::python;
use gelato_stages::nn::Interrupted;
use std::collections::HashMap;

/// Prepares the selected jobs. If one of them cannot be, the run ends with these outcomes.
pub fn prepare(jobs: &[Job], selected: &[usize], runtime: Runtime) -> Result<(), Outcomes> {
    for &i in selected {
        let job = &jobs[i];
        let probed =
            if job.needs_python() && python::versions().is_none() { python::probe() } else { Ok(()) };
        if let Err(error) =
            probed.and_then(|()| (job.kind.prepare)(&job.settings, &StageMonitor::new(job, None, runtime)))
        {
            let mut outcomes: Outcomes = selected
                .iter()
                .map(|&other| {
                    (other, Outcome::new(State::Skipped, format!("`{}` could not start", job.name)))
                })
                .collect();
            if !error.is::<Interrupted>() {
                outcomes.insert(i, runtime.failure(&job.label(), error));
            }
            return Err(outcomes);
        }
    }
    Ok(())
}

/// Sets up the Python that the plan's jobs need, for nodes that may have no network.
pub fn prepare_python(jobs: &[Job], plan: &Outcomes, runtime: Runtime) -> anyhow::Result<()> {
    let needy = plan.iter().find(|&(&i, planned)| planned.state != State::Cached && jobs[i].needs_python());
    needy
        .into_iter()
        .try_for_each(|(&i, _)| python::interpreter(&StageMonitor::new(&jobs[i], None, runtime)).map(drop))
}

/// The shapes of the Gymnasium environments that datasets depend on, which planning cannot know. They
/// are asked for only if a policy is to be trained. An environment that will not open is left to
/// fail its stage.
pub fn simulator_specs(jobs: &[Job], plan: &Outcomes, runtime: Runtime) -> HashMap<usize, Spec> {
    let untrained =
        plan.iter().filter(|&(&i, planned)| jobs[i].kind.role == "policy" && planned.state != State::Cached);
    let mut by_env = HashMap::new();
    let spec = |&dataset: &usize| {
        let job = &jobs[dataset];
        let env = job.env.as_ref().filter(|env| job.needs_python() && env.id.known().is_none())?;
        let monitor = StageMonitor::new(job, None, runtime);
        let open = || Some(runtime.threads.install(|| env.open(1, &monitor)).ok()?.spec().clone());
        Some((dataset, by_env.entry(env.id.to_string()).or_insert_with(open).clone()?))
    };
    untrained.filter_map(|(&i, _)| jobs[i].inputs.get("dataset")).filter_map(spec).collect()
}
