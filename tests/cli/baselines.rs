//! The ensemble, the baselines, the paper's settings, and the tables that compare them.

use crate::data::policy;
use crate::fixture::Table;
use crate::support::{Project, Run, STAGES, assert_has, repository};
use gelato_stages::arrays::Matrix;

/// The tiny pipeline's data and sizes, under the settings of a bundled file.
fn tiny(base: &str, changes: &str) -> Project {
    let project = Project::new();
    project.write("sizes.toml", project.read("tiny.toml"));
    project.write("p.toml", format!("extends = ['{base}', 'sizes.toml']\n{changes}"));
    project
}

#[test]
fn each_baseline_runs_only_the_stages_that_it_needs() {
    for (base, stages) in [
        ("mopo", &["dataset", "model", "policy", "eval"][..]),
        ("mbpo", &["dataset", "model", "policy", "eval"]),
        ("sac", &["dataset", "policy", "eval"]),
        ("bc", &["dataset", "policy", "eval"]),
    ] {
        let run = tiny(base, "").run(&[]);
        assert_eq!(run.those("ran"), stages, "{base}");
        assert!(run.metric("eval", "mean_return") > 0.0);
    }
}

#[test]
fn one_sweep_compares_the_ensemble_with_the_latent_model_on_shared_data() {
    let project = Project::new();
    project.extend("[sweep]\n'model.method' = ['latent', 'ensemble']");
    assert_eq!(project.run(&[]).those("ran").len(), STAGES.len() + 3);
    let ensemble = ["p.toml", "--set", "model.method=ensemble"];
    project.gelato(&[&["export"], &ensemble[..]].concat()).expect(0, &["no guard"]);
    project.gelato(&[&["score"], &ensemble[..], &["x.csv"]].concat()).expect(2, &["makes no penalty"]);
    project.attempt(&["--set", "model.members=3"]).expect(2, &["5 elites, but only 3 members"]);
}

#[test]
fn an_ensemble_learns_endings_and_gives_estimates_without_a_simulator() {
    let mut table = Table::walk(30, 20);
    let actions = table.values("actions").clone();
    let project = table.map("terminals", |row, _| f64::from(actions[row] > 0.7)).project();
    let run = project.run(&["--set", "model.method=ensemble"]);
    assert_has(&run.notes("model"), &["a termination head is learned"]);
    assert!((0.0..=1.0).contains(&run.metric("eval", "off_data_share")));
}

#[test]
fn mopo_does_not_depend_on_the_threads() {
    let [one, two]: [Run; 2] = ["1", "2"].map(|threads| tiny("mopo", "").run(&["--threads", threads]));
    assert_eq!(one.outputs(), two.outputs());
}

#[test]
fn the_papers_settings_give_a_policy_that_takes_raw_observations() {
    for base in ["paper", "paper-rbf"] {
        let changes = "[stages.penalty]\nk = 2\ngeodesic_steps = 2\n[stages.policy]\nrollouts = 10";
        let project = tiny(base, changes);
        let run = project.run(&["--set", "eval.snapshots=true"]);
        assert_eq!(run.those("ran"), STAGES);
        let policy = policy(&run);
        // The encoder's layer comes before the actor's own.
        assert_eq!(policy.actor.layers.len(), 2);
        assert!(policy.act(&Matrix::new(vec![-0.8, 0.0], 2), None).values().iter().all(|a| a.abs() <= 1.0));
        project.gelato(&["export", "p.toml"]).expect(0, &[]);
        assert!(project.path("export/guard.onnx").exists());
    }
}

#[test]
fn the_tables_have_the_papers_shape_and_empty_cells_before_any_run() {
    let project = Project::new();
    for (file, methods, tasks) in [("table1", 9, 9), ("table2", 2, 3)] {
        let path = repository(&format!("pipelines/{file}.toml"));
        let table = project.gelato(&["report", path.to_str().unwrap()]).expect(0, &[]).stdout;
        let lines: Vec<usize> = table
            .lines()
            .take_while(|line| !line.is_empty())
            .map(|line| line.split_whitespace().count())
            .collect();
        assert_eq!(lines, [vec![1 + tasks], vec![1; methods]].concat(), "{table}");
    }
}

#[test]
fn each_dataset_has_a_d4rl_line_that_plans() {
    let project = Project::new();
    for task in ["hopper", "walker", "halfcheetah"] {
        for data in ["random", "medium", "medexp"] {
            let text = std::fs::read_to_string(repository(&format!("pipelines/{task}-{data}.toml"))).unwrap();
            let keys = [text.clone(), text.replace("# source", "source")].map(|text| {
                project.write("p.toml", text);
                project.status(&[]).stage("dataset")["key"].clone()
            });
            assert_ne!(keys[0], keys[1]);
        }
    }
}
