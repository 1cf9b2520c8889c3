//! Opening the simulators that a run needs before it trains anything, since planning starts no Python.

use super::monitor::StageMonitor;
use super::runtime::Runtime;
use crate::pipeline::Job;
use gelato_base::error::Hinted;
use gelato_logs::Spec;
use std::collections::{BTreeSet, HashMap};

/// What was learned of the simulators, by the place of the job that uses each.
#[derive(Default)]
pub struct Simulators {
    pub specs: HashMap<usize, Spec>,
    /// The first job whose simulator will not open, and why.
    pub failure: Option<(usize, Hinted)>,
}

/// Opens those of the datasets that a policy is to be trained on, and those that are needed only after other work.
pub fn open(jobs: &[Job], to_run: &[usize], runtime: Runtime) -> Simulators {
    let is_due = |job: &usize| to_run.binary_search(job).is_ok();
    let policies = to_run.iter().filter(|&&i| jobs[i].kind.acts);
    let datasets = policies.flat_map(|&i| jobs[i].inputs.values()).filter(|&&i| jobs[i].kind.brings_data);
    let datasets = datasets.filter(|&&i| jobs[i].env.as_ref().is_some_and(|env| env.id.known().is_none()));
    let later = to_run.iter().filter(|&&i| jobs[i].inputs.values().any(is_due));

    let (mut found, mut by_env) = (Simulators::default(), HashMap::new());
    for &i in datasets.chain(later).collect::<BTreeSet<_>>() {
        let Some(env) = jobs[i].env.as_ref().filter(|_| jobs[i].needs_python()) else { continue };
        let monitor = StageMonitor::new(&jobs[i], None, runtime);
        let open =
            || Ok(runtime.threads.install(|| env.open(1, &monitor)).map_err(Hinted::from)?.spec().clone());
        let opened: &mut Result<Spec, Hinted> =
            by_env.entry((env.id.to_string(), env.options.clone())).or_insert_with(open);
        match opened {
            Ok(spec) => drop(found.specs.insert(i, spec.clone())),
            Err(error) if is_due(&i) => drop(found.failure.get_or_insert((i, error.clone()))),
            Err(_) => {}
        }
    }
    found
}
