//! Coupled draws in the ELBO, and evolution strategies.

use crate::support::{Project, repository};
use gelato_base::sampling::Scheme;

const ES: &str = "[stages.policy]\nalgorithm = 'es'\nsteps = 4\nclone_steps = 20\nrollouts = 2\nhorizon = 5\npopulation = 40";

#[test]
fn evolution_beats_the_logs_that_its_clone_started_from() {
    let project = Project::new();
    std::fs::copy(repository("pipelines/demo-es.toml"), project.path("p.toml")).unwrap();
    let run = project.run(&["--set", "policy.steps=30"]);
    assert!(run.metric("eval", "mean_return") > run.metric("dataset", "mean_return") + 15.0);
}

#[test]
fn every_scheme_trains_the_model_and_the_policy_to_bytes_of_its_own() {
    let project = Project::new();
    project.extend(ES);
    for (stage, count) in
        [("model", "model.samples=4"), ("penalty", "penalty.samples=4"), ("policy", "policy.population=4")]
    {
        let output = |scheme| {
            project
                .run(&["--until", stage, "--set", count, "--set", &format!("{stage}.sampling={scheme}")])
                .text(stage, "output")
        };
        assert_eq!(
            std::collections::BTreeSet::from(Scheme::ALL.map(output)).len(),
            Scheme::ALL.len(),
            "{stage}"
        );
    }
    assert_eq!(
        project.run(&["--threads", "2"]).outputs(),
        project.run(&["--threads", "1", "-f", "policy"]).outputs()
    );
}

#[test]
fn what_a_scheme_cannot_draw_is_refused_before_any_work() {
    let project = Project::new();
    project.extend(ES);
    for (settings, message) in [
        (["model.sampling=antithetic", "model.samples=1"], "the nearest that it can use is 2"),
        (["model.sampling=norm-coupled", "model.samples=5"], "the nearest that it can use is 4 or 6"),
        (["penalty.sampling=antithetic", "penalty.samples=3"], "`samples` must be even, not 3"),
        (["policy.sampling=antithetic-orthogonal", "policy.population=33"], "32 or 34"),
        (["model.sampling=qmc", "model.latent_dim=300"], "at most 256 dimensions, and z has 300"),
        (["policy.sampling=qmc", "policy.hidden=[100]"], "the actor has 502"),
    ] {
        project.attempt(&["--set", settings[0], "--set", settings[1]]).expect(2, &[message]);
    }
    assert!(project.cached("entries").is_empty());
}
