//! What is accepted fits in memory, and what cannot fit is refused by name.

use crate::fixture::Table;
use crate::support::{GELATO, Project, Run};
use gelato_base::sampling::Seed;

/// Runs with at most this much memory.
fn capped(project: &Project, megabytes: usize, settings: &str) -> Run {
    let script =
        format!("ulimit -d {}; exec \"$0\" run p.toml --json --threads 2 {settings}", 1024 * megabytes);
    // The allocator would otherwise set aside a gigabyte at a time.
    let mut command = project.program("sh");
    command.env("MIMALLOC_ARENA_RESERVE", "32MiB").args(["-c", &script, GELATO]).output().unwrap().into()
}

#[test]
fn a_setting_that_cannot_fit_is_refused_by_name_before_any_work() {
    for (settings, name) in [
        ("--set model.latent_dim=16384", "`latent_dim`"),
        ("--set model.batch_size=1000000 --set model.samples=1024", "`batch_size`"),
        ("--set variance.hidden=[16384,16384]", "`hidden`"),
        ("--set policy.hidden=[16384,16384]", "`hidden`"),
        ("--set dataset.collect=[{policy=\\'random\\',steps=400000000}]", "`collect`"),
    ] {
        let project = Project::new();
        capped(&project, 3000, settings).expect(2, &[name, "of memory"]);
        assert!(project.cached("entries").is_empty());
    }
}

#[test]
fn running_out_of_memory_all_the_same_is_an_error_and_no_abort() {
    let project = Project::new();
    capped(
        &project,
        500,
        "--set policy.rollouts=1000000 --set policy.horizon=100 --set policy.buffer_size=100000000",
    )
    .expect(1, &["out of memory"]);
    project.gelato(&["cache", "verify"]).expect(0, &[]);
}

#[test]
fn a_thousand_observations_go_through_the_penalty_in_little_memory() {
    let mut table = Table::walk(6, 100);
    let values = Seed::new(0).stream("wide", 0).normals(600, 1000);
    table.0.insert("observations", (values.values().iter().map(|&x| x.into()).collect(), 1000));
    capped(&table.project(), 500, "--until penalty --set penalty.audit_pairs=32 --set model.latent_dim=32")
        .expect(0, &[]);
}

#[test]
fn more_probes_than_lists_cost_what_the_lists_do() {
    let run = capped(&Project::new(), 500, "--until penalty --set index.probes=100000").expect(0, &[]);
    assert_eq!(run.metric("index", "recall"), 1.0);
}
