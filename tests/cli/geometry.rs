//! The metric as users meet it: its pictures, its distances, `score` and the guard.

use crate::data::TRAIN;
use crate::fixture::Table;
use crate::python::PYTHON;
use crate::support::{Project, assert_has, repository};
use gelato_base::arrays::stats::{auroc, rank_correlation};
use serde_json::{Value, json};

const TABLE: &[&str] = &["--until", "penalty"];

/// The columns that `gelato score` prints. An empty cell is NaN.
fn score(project: &Project, data: &str, flags: &[&str]) -> Vec<Vec<f32>> {
    let printed = project.gelato(&[&["score", "p.toml", data], flags].concat()).expect(0, &[]).stdout;
    let rows: Vec<Vec<&str>> = printed.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(rows[0][..4], ["penalty", "proximity", "uncertainty", "nearest"]);
    let column = |col: usize| rows[1..].iter().map(|row| row[col].parse().unwrap_or(f32::NAN)).collect();
    (0..rows[0].len()).map(column).collect()
}

fn csv(mut table: Table) -> String {
    let actions = table.values("actions").clone();
    let rows =
        table.values("observations").chunks(2).zip(actions).map(|(s, a)| format!("{},{},{a}\n", s[0], s[1]));
    format!("obs_0,obs_1,action\n{}", rows.collect::<String>())
}

#[test]
fn in_the_four_rooms_geodesics_track_walking_distance_best() {
    let project = Project::new();
    std::fs::copy(repository("pipelines/four-rooms.toml"), project.path("p.toml")).unwrap();
    let run = project.run(&[]);
    let [geodesic, latent, air] =
        ["geodesic", "latent", "ambient"].map(|name| run.metric("atlas", &format!("{name}_correlation")));
    assert!(geodesic > 0.95 && geodesic > latent.max(air), "{geodesic}, {latent} and {air}");
    for name in ["volume.png", "geodesic.png", "latent.png", "curve.png"] {
        assert!(std::fs::read(run.file("atlas", name)).unwrap().starts_with(b"\x89PNG"));
    }
    project.attempt(&["--set", "env=detour"]).expect(2, &["it draws the four rooms"]);
    project
        .attempt(&["--set", "model.latent_dim=3", "--set", "model.steps=1"])
        .expect(1, &["model.latent_dim = 2"]);
}

#[test]
fn score_needs_no_policy_and_finds_each_logged_row_in_any_format() {
    let table = Table::walk(40, 20);
    let project = table.project();
    project.gelato(&["score", "p.toml", "data.hdf5"]).expect(1, &["there is no penalty to score with yet"]);
    project.run(TABLE);
    let own = score(&project, "data.hdf5", &[]);
    // Episodes 10 and 30 are held out, and so are not in the table.
    assert!((0..800).all(|row| (own[3][row] == row as f32) == (row / 20 % 20 != 10)));
    project.write("rows.csv", csv(table.clone()));
    project.write("bare.hdf5", table.clone().without("rewards").hdf5());
    assert!(score(&project, "rows.csv", &[]) == own && score(&project, "bare.hdf5", &[]) == own);
    let errors = score(&project, "data.hdf5", &["--error"]).remove(4);
    assert!((0..800).all(|row| errors[row].is_nan() == (row % 20 == 19)));

    for (name, shift) in [("observations", 6.0), ("actions", 20.0)] {
        project.write("far.hdf5", table.clone().map(name, |_, x| x + shift).hdf5());
        assert!(auroc(&own[0], &score(&project, "far.hdf5", &[])[0]) > 0.95, "{name}");
    }
}

#[test]
fn score_keeps_one_line_for_each_row_and_refuses_other_shapes() {
    let project = Table::walk(40, 20).project();
    project.run(TABLE);
    project.write("rows.csv", "Action;Obs_1;Obs_0\n0,1;0,2;0,3\n;0,2;0,3\n0,1;1e14;0,3\n");
    let paid = score(&project, "rows.csv", &[]).remove(0);
    assert!(paid.len() == 3 && paid[0].is_finite() && paid[1].is_nan() && paid[2] > 1e6, "{paid:?}");
    project.write("wide.csv", "obs_0,obs_1,obs_2,action\n1,2,3,4\n");
    project.gelato(&["score", "p.toml", "wide.csv"]).expect(1, &["wide.csv", "size 3", "has 2 and 1"]);
    project.gelato(&["score", "p.toml", "absent.csv"]).expect(1, &["cannot read `absent.csv`"]);
}

#[test]
fn each_distance_and_weight_ranks_rows_in_its_own_way() {
    let project = Table::walk(40, 20).project();
    project.extend("env = false\n[stages.dataset]\nsource = 'data.hdf5'\n[stages.model]\nsteps = 400\n[stages.variance]\nsteps = 400\n[stages.penalty]\nk = 4");
    project.write("rows.hdf5", Table::walk(5, 20).map("observations", |_, x| 1.5 * x + 0.2).hdf5());
    let paid = |setting: &str| {
        let flags = ["--set", &format!("penalty.{setting}"), "--set", "penalty.scaling=max"];
        project.run(&[TABLE, &flags].concat());
        score(&project, "rows.hdf5", &flags).remove(0)
    };
    let chord = paid("distance=chord");
    assert!(rank_correlation(&paid("alpha_prox=0.1"), &paid("alpha_prox=0.9")) < 0.99);
    assert!(rank_correlation(&chord, &paid("distance=geodesic")) > 0.98);
    for setting in ["distance=euclidean", "distance=variance", "reward_weight=0.9"] {
        assert!(rank_correlation(&chord, &paid(setting)) < 0.98, "{setting}");
    }
}

#[test]
fn rollouts_can_pay_for_solved_geodesics() {
    let project = Project::new();
    project.extend(
        "[stages.penalty]\ndistance = 'geodesic'\nk = 2\ngeodesic_steps = 4\n[stages.policy]\nrollouts = 20",
    );
    let [geodesic, chord] = [&[][..], &["--set", "penalty.distance=chord"]]
        .map(|flags| project.run(flags).metric("policy", "imagined_penalty"));
    assert!(geodesic != chord && (geodesic / chord - 1.0).abs() < 0.3, "{geodesic} against {chord}");
}

#[test]
fn the_guard_gives_its_test_vectors_and_ranks_rows_as_score_does() {
    let table =
        Table::walk(60, 20).map("observations", |_, x| 30.0 + 2.0 * x).map("actions", |_, a| 3.0 + 2.0 * a);
    let (project, mut rows) = (table.project(), table.map("actions", |i, a| a + (i % 5) as f64));
    project.write("rows.hdf5", rows.hdf5());
    project
        .write("rows.json", json!([rows.values("observations").clone(), rows.values("actions")]).to_string());
    for settings in [
        ["penalty.reward_weight=0.3", "variance.method=mlp"],
        ["penalty.scaling=max", "variance.method=rbf"],
        ["penalty.distance=euclidean", "variance.method=mlp"],
        ["penalty.distance=variance", "variance.method=rbf"],
        ["model.forward_members=3", "model.layer_norm=true"],
    ] {
        let flags = ["--set", settings[0], "--set", settings[1], "--set", "index.method=exact"];
        project.run(&[TRAIN, &flags].concat());
        project.gelato(&[&["export", "p.toml"][..], &flags].concat()).expect(0, &[]);
        let printed = PYTHON
            .script("tests/python/run_guard.py", &[&project.path("export"), &project.path("rows.json")]);
        let (theirs, ours): (Vec<f32>, _) =
            (serde_json::from_str(&printed).unwrap(), score(&project, "rows.hdf5", &flags).remove(0));
        let agreement = rank_correlation(&ours, &theirs);
        assert!(agreement > 0.8, "{settings:?}: {agreement}");
    }
}

#[test]
fn a_guard_of_few_centres_states_its_agreement_and_its_false_alarms() {
    let project = Table::walk(400, 20).project();
    project.run(TRAIN);
    assert_has(
        &project.gelato(&["export", "p.toml", "--guard-rows", "500"]).expect(0, &[]).stdout,
        &["guard.onnx"],
    );
    let guard = serde_json::from_str::<Value>(&project.read("export/policy.json")).unwrap()["guard"].take();
    let figure = |name: &str| guard[name].as_f64().unwrap();
    assert!((250.0..=500.0).contains(&figure("rows")) && figure("table_rows") == 7600.0, "{guard}");
    assert!(
        (0.1..1.0).contains(&figure("agreement"))
            && figure("threshold") > 0.0
            && figure("false_alarm_rate") < 0.06,
        "{guard}"
    );
}
