//! The ensemble, the baselines, the paper's settings, and the tables that compare them.

use crate::data::{dataset, policy};
use crate::fixture::Table;
use crate::support::{Project, Run, STAGES, assert_has, repository};
use gelato_base::arrays::{Arrays, Matrix};
use gelato_base::sampling::Seed;
use gelato_learn::model::{Dynamics, LatentModel};
use gelato_nn::{self as nn, Activation, Dense};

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
        ("mobile", &["dataset", "model", "policy", "eval"]),
        ("cql", &["dataset", "policy", "eval"]),
        ("iql", &["dataset", "policy", "eval"]),
        ("td3-bc", &["dataset", "policy", "eval"]),
    ] {
        let run = tiny(base, "").run(&[]);
        assert_eq!(run.those("ran"), stages, "{base}");
    }
}

/// The logged actions are uniform, and a step pays `1 − (a − s)²`, where `s` is the first observation. For cloning,
/// they are `s` with noise. Either way the best action is `s`.
#[test]
fn each_baseline_learns_the_best_action_and_is_estimated_without_a_simulator() {
    let mut table = Table::walk(100, 20);
    let mut stream = Seed::new(0).stream("states", 0);
    let states: Vec<f64> = (0..4000).map(|_| stream.uniform(0.7).into()).collect();
    let actions = table.values("actions").clone();
    let random = table
        .map("observations", |i, _| states[i])
        .map("rewards", |row, _| 1.0 - (actions[row] - states[2 * row]).powi(2));
    let skilled = random.clone().map("actions", |row, noise| states[2 * row] + 0.2 * noise);
    let changes = "env = false\n[stages.dataset]\nsource = 'data.hdf5'\n[stages.model]\nsteps = 600\nlearning_rate = 0.01\n\
                   [stages.policy]\nsteps = 1500\nhidden = [32, 32]\nbatch_size = 64\nlearning_rate = 3e-3\n\
                   critic_learning_rate = 3e-3\ntemperature = 0.1\ntemperature_learning_rate = 3e-3\ndiscount = 0.1\nrollout_every = 500\ndraws = 2\n\
                   inverse_temperature = 10.0\nexpectile = 0.9\nvalue_weight = 25.0";
    let on_random = ["mopo", "mbpo", "mobile", "sac", "iql", "td3-bc"].map(|base| (base, &random));
    for (base, table) in on_random.into_iter().chain([("bc", &skilled), ("cql", &skilled)]) {
        let project = tiny(base, changes);
        project.write("data.hdf5", table.hdf5());
        let run = project.run(&[]);
        let actions = policy(&run).actions(&Matrix::new(vec![-0.4, 0.0, 0.4, 0.0], 2), None);
        let gaps = [actions.row(0)[0] + 0.4, actions.row(1)[0] - 0.4];
        assert!(gaps.iter().all(|gap| gap.abs() < 0.15), "{base} is off by {gaps:?}");
        assert!(run.metric("eval", "estimated_return").is_finite());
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
    assert!(run.metric("eval", "estimated_return").is_finite());
}

/// The dynamics are noisier the larger the action is, and the logs seldom try a large one.
#[test]
fn an_ensembles_off_data_share_is_low_for_a_clone_and_high_for_a_policy_that_seeks_the_noise() {
    let mut table = Table::walk(400, 20).map("actions", |_, action| action.powi(5));
    let (actions, mut stream) = (table.values("actions").clone(), Seed::new(0).stream("noise", 0));
    let noise: Vec<f64> = (0..16_000).map(|_| stream.normal().into()).collect();
    let spread = |row: usize| if row > 0 { 0.01 + actions[row - 1].max(0.0) } else { 0.01 };
    let table =
        table.map("observations", |i, _| noise[i] * spread(i / 2)).map("rewards", |row, _| actions[row]);
    let project = table.project();
    let base = "model.method=ensemble model.steps=600 model.learning_rate=0.01 policy.steps=600 policy.learning_rate=0.01 \
                policy.lambda=0 policy.imitation=0 policy.discount=0.1";
    let [clone, greedy] = ["policy.algorithm=bc", "policy.algorithm=sac"].map(|algorithm| {
        let sets = base.split_whitespace().chain([algorithm]).flat_map(|setting| ["--set", setting]);
        project.run(&sets.collect::<Vec<_>>()).metric("eval", "off_data_share")
    });
    assert!(clone < 0.05 && greedy > 0.5, "{clone} and {greedy}");
}

#[test]
fn no_baseline_depends_on_the_threads() {
    for base in ["mopo", "mobile", "cql", "iql", "td3-bc"] {
        let [one, two]: [Run; 2] = ["1", "2"].map(|threads| tiny(base, "").run(&["--threads", threads]));
        assert_eq!(one.outputs(), two.outputs(), "{base}");
    }
}

/// The reward is the action, and no logged action lies above 0.2.
#[test]
fn cql_keeps_to_the_logged_actions_where_sac_leaves_them() {
    let mut table = Table::walk(100, 20).map("actions", |_, action| 0.2 * action);
    let actions = table.values("actions").clone();
    let table = table.map("rewards", |row, _| actions[row]);
    let changes = "env = false\n[stages.dataset]\nsource = 'data.hdf5'\naction_low = [-1.0]\naction_high = [1.0]\n\
                   [stages.policy]\nsteps = 1000\nlearning_rate = 3e-3\ncritic_learning_rate = 3e-3\ntemperature = 0.1\ntemperature_learning_rate = 3e-3\ndiscount = 0.1\ndraws = 3";
    let [sac, cql] = ["sac", "cql"].map(|base| {
        let project = tiny(base, changes);
        project.write("data.hdf5", table.hdf5());
        policy(&project.run(&["--until", "policy"])).actions(&Matrix::new(vec![0.0; 2], 2), None).row(0)[0]
    });
    assert!(sac > 0.6 && cql.abs() < 0.25, "{sac} and {cql}");
}

#[test]
fn mobiles_penalty_needs_an_ensemble() {
    Project::new().attempt(&["--set", "policy.inconsistency_weight=1"]).expect(1, &["model.method"]);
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
        let device = gelato_nn::host();
        let model =
            LatentModel::read(&Arrays::open(&run.file("model", "model.safetensors")).unwrap(), &device);
        let (model, raw) = (model.unwrap(), Matrix::new(vec![-0.8, 0.0, 0.1, 0.7], 2));
        let states = nn::tensor(&dataset(&run).about.standardiser.apply(raw.clone()), &device);
        let hidden = Dense::through(&model.encoder().unwrap().mlp.layers, Activation::Relu, states);
        let features = Dense::through(&policy.actor.layers[1..], Activation::Relu, hidden);
        let expected = nn::values(nn::tanh(policy.actor.mean.forward(features)));
        let actions = policy.actions(&raw, None);
        assert!(actions.values().iter().zip(&expected).all(|(own, other)| (own - other).abs() < 1e-5));
        assert!((expected[0] - expected[2]).abs() > 1e-4, "the action does not depend on the observation");
        project.gelato(&["export", "p.toml"]).expect(0, &[]);
        assert!(project.path("export/guard.onnx").exists());
    }
}

#[test]
fn the_tables_have_the_papers_shape_and_empty_cells_before_any_run() {
    let project = Project::new();
    for (file, methods, tasks) in
        [("benchmark", 10, 9), ("table1", 9, 9), ("baselines", 4, 9), ("table2", 2, 3)]
    {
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
            let text = gelato::bundled::text(&format!("{task}-{data}")).unwrap();
            let keys = [text.to_owned(), text.replace("# source", "source")].map(|text| {
                project.write("p.toml", text);
                project.status(&[]).stage("dataset")["key"].clone()
            });
            assert_ne!(keys[0], keys[1]);
        }
    }
}
