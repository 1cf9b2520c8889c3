//! The pipeline for D4RL's files, run on excerpts that stand in for them.

use crate::python::PYTHON;
use crate::support::{Project, Run, assert_has, test_data};

/// The tiny pipeline's sizes, with no data of their own.
const SMALL: &str = "extends = 'd4rl'\n[stages]\nmodel = { steps = 30, latent_dim = 4, hidden = [16], forward_hidden = [16] }\n\
    variance = { steps = 10, hidden = [16] }\npenalty.audit_pairs = 2\njudge = { steps = 30, hidden = [16] }\n\
    policy = { steps = 20, hidden = [16], batch_size = 32, clone_steps = 10, rollouts = 20, episodes = 8 }\neval.episodes = 1";

#[test]
#[ignore = "needs the folder `GELATO_TEST_DATA`"]
fn a_model_can_learn_what_ends_an_episode_though_the_rule_is_known_on_real_data() {
    let data = test_data();
    let project = Project::new();
    let source = data.join("d4rl/hopper_medium-v2.hdf5");
    let stages = format!("[stages]\ndataset.source = {source:?}\nmodel = {{ steps = 30, hidden = [16] }}");
    project.write("p.toml", format!("extends = 'gelato'\nenv = 'hopper'\n{stages}"));
    for learns in [false, true] {
        let run = project.run(&["--until", "model", "--set", &format!("model.learn_termination={learns}")]);
        assert_eq!(run.stage("model")["metrics"]["learned_termination"], learns);
    }
}

#[test]
#[ignore = "needs the folder `GELATO_TEST_DATA`"]
fn every_file_of_the_twelve_is_read_trained_on_and_scored_on_real_data() {
    let data = test_data();
    let project = Project::new();
    project.write("p.toml", SMALL);
    let mut origins = Vec::new();
    for task in ["hopper", "walker2d", "halfcheetah"] {
        for level in ["random", "medium", "medium_replay", "medium_expert"] {
            let excerpt = match (task, level) {
                ("hopper", "random" | "medium_replay") => format!("hopper_{level}-v1"),
                _ => format!("{task}_medium-v2"),
            };
            let mut bytes = std::fs::read(data.join(format!("d4rl/{excerpt}.hdf5"))).unwrap();
            // Copies of one excerpt must differ, as the real files do. HDF5 ignores what follows its end.
            bytes.extend(level.bytes());
            project.write(&format!("d4rl/{task}_{level}-v2.hdf5"), bytes);
            origins.push(format!("read from d4rl:{task}-{}-v2", level.replace('_', "-")));
        }
    }
    let gelato = |command: &str, folder: &str| {
        let mut command = project.command(&[command, "p.toml", "--set", "seed=1"]);
        command.env("D4RL_DATASET_DIR", project.path(folder)).env("GELATO_PYTHON", &PYTHON.0);
        Run::from(command.output().unwrap()).expect(0, &[]).stdout
    };
    gelato("run", "d4rl");
    let table = gelato("report", "d4rl");
    assert_has(&table, &origins.iter().map(String::as_str).collect::<Vec<_>>());
    assert!(table.matches("(1)").count() == 12 && table.contains("normalized_score"), "{table}");
    // The report needs no download.
    assert_eq!(gelato("report", "empty"), table);
}
