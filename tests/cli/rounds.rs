//! Test signals, trials and later rounds, with the test in the runner's place.

use crate::closed_loop::load;
use crate::regulators::{Heater, heater};
use crate::support::{Project, assert_has};
use gelato_base::arrays::{Matrix, stats};
use gelato_control::Dataset;
use gelato_learn::policy::Policy;
use serde_json::Value;

const REGULATORS: [&str; 4] = ["--until", "policy.pid", "--until", "policy.mpc"];

/// Plays a trial's blocks on the heater, whose setpoint stays. It writes `run.csv`, and gives the mean error.
fn play(project: &Project, blocks: &[Value], policy: Option<&Policy>) -> f64 {
    let (mut plant, mut errors, mut last_error, mut seen) =
        (Heater::new(2, false), Vec::new(), 0.0, None::<Vec<f32>>);
    let mut text =
        "time,temp,setpoint,valve,gelato_control,gelato_alarm,gelato_trial,gelato_block\n".to_owned();
    for (at, block) in blocks.iter().enumerate() {
        let start = plant.valve[0];
        for _ in 0..block["steps"].as_u64().unwrap() {
            let (reading @ [temp, setpoint], position, t) = (plant.read(), plant.valve[0], errors.len());
            seen = policy.map(Policy::layout).map(|layout| match &seen {
                Some(last) => layout.next(last, &[position], &reading),
                None => layout.first(&reading, &[position]),
            });
            let (control, valve) = match (block["control"].as_str().unwrap(), policy.zip(seen.as_ref())) {
                ("signal", _) => (
                    3,
                    position
                        + (start + block["offsets"][0].as_f64().unwrap() as f32 - position).clamp(-8.0, 8.0),
                ),
                ("new", Some((policy, seen))) => {
                    (1, policy.actions(&Matrix::from_rows(seen.len(), [seen]), None).row(0)[0])
                }
                _ => (0, position + 0.8 * (setpoint - temp - last_error) + 0.15 * (setpoint - temp)),
            };
            let time = format!("2026-02-{:02} {:02}:{:02}", 1 + t / 1440, t / 60 % 24, t % 60);
            text += &format!("{time},{temp},{setpoint},{valve},{control},0,1,{}\n", at + 1);
            last_error = setpoint - temp;
            errors.push(plant.step(valve));
        }
    }
    project.write("run.csv", text);
    stats::mean(errors)
}

fn blocks(project: &Project) -> Vec<Value> {
    serde_json::from_str::<Value>(&project.read("trials/1.json")).unwrap()["blocks"]
        .as_array()
        .unwrap()
        .clone()
}

fn unexcited() -> Project {
    let (project, _) = heater(false);
    project.write("p.toml", project.read("p.toml") + "dataset.action_low = 0\ndataset.action_high = 100\n");
    project
}

#[test]
fn one_test_signal_turns_logs_that_cannot_tell_into_a_true_better() {
    let project = unexcited();
    let first = project.run(&["--until", "policy"]);
    assert_eq!(first.stage("policy")["metrics"]["outcome"], "cannot_tell");
    assert_has(
        &project.gelato(&["trial", "signal", "p.toml", "--seed", "0"]).expect(0, &[]).stdout,
        &["`valve` by"],
    );
    play(&project, &blocks(&project), None);
    project.gelato(&["trial", "read", "p.toml", "--log", "run.csv"]).expect(2, &["compares nothing"]);
    project.gelato(&["round", "p.toml", "--log", "run.csv"]).expect(0, &[]);
    let second = project.gelato(&["run", "round-2.toml", "--json", "--until", "policy"]).expect(0, &[]);
    assert_eq!(
        second.stage("policy")["metrics"]["verdict"],
        "better",
        "{}",
        second.stage("policy")["metrics"]
    );

    let for_good = [serde_json::json!({"control": "new", "steps": 8000})];
    let (old, new) =
        (play(&project, &for_good, None), play(&project, &for_good, Some(&load(&second, "policy"))));
    println!("the error goes from {old} to {new}");
    assert!(new < 0.9 * old, "{new} against {old}");

    let [before, after]: [Dataset; 2] = [load(&first, "dataset"), load(&second, "dataset")];
    let (old_steps, held_out) =
        (before.logs.steps(), |data: &Dataset| data.rows(|row| data.is_held_out(row)));
    assert!(
        held_out(&after).starts_with(&held_out(&before)) && held_out(&after).len() > held_out(&before).len()
    );
    assert_eq!(after.about.rounds, [old_steps]);
    assert!(after.other_held_out(3, 10).starts_with(&before.other_held_out(3, 10)));
}

#[test]
fn a_trial_reads_the_same_however_its_log_was_saved_and_refuses_what_is_not_its_own() {
    let (project, _) = heater(true);
    project.gelato(&["trial", "plan", "p.toml"]).expect(1, &["for a trial yet"]);
    let run = project.run(&REGULATORS);
    let plan =
        |more: &[&str]| project.gelato(&[&["trial", "plan", "p.toml", "--candidate", "mpc"], more].concat());
    plan(&["--gain", "0"]).expect(2, &["a percentage above 0"]);
    plan(&["--gain", "0.01"]).expect(2, &["a larger `--gain`"]);
    plan(&["--settling", "2000"]).expect(2, &["too short to plan"]);
    assert_has(
        &plan(&["--gain", "60%", "--seed", "0"]).expect(0, &[]).stdout,
        &["Trial 1 compares `mpc`", "A gain of 60%"],
    );

    let read = |log: &str| project.gelato(&["trial", "read", "p.toml", "--log", log, "--json"]);
    play(&project, &blocks(&project)[..5], Some(&load(&run, "mpc")));
    let early: Value = serde_json::from_str(&read("run.csv").expect(0, &[]).stdout).unwrap();
    assert!(early["pairs"] == 2 && early["decision"] == "go_on" && early["gain_low"].is_null(), "{early}");
    let saved =
        project.read("run.csv").replace(',', ";").replace('.', ",").replace('\n', "\r\n").to_uppercase();
    project.write("saved.csv", format!("\u{feff}Heater trial\r\n\r\n{saved}"));
    assert_eq!(read("saved.csv").expect(0, &[]).stdout, read("run.csv").stdout);

    read("heater.csv").expect(1, &["gelato_trial"]);
    read("none.csv").expect(1, &["there is no log `none.csv`"]);
    plan(&["--gain", "60"]).expect(0, &[]);
    read("run.csv").expect(2, &["has no step of trial 2"]);
    project.write("trials/2.json", "{");
    read("run.csv").expect(2, &["cannot read the trial", "2.json"]);
    project.gelato(&["export", "p.toml", "--candidate", "mpc"]).expect(0, &[]);
    assert_has(&project.read("export/policy.json"), &["Go on with the trial of `mpc`"]);
}

#[test]
fn a_round_is_written_whole_or_not_at_all_and_needs_its_incumbent_judged() {
    let (project, _) = heater(true);
    project.run(&REGULATORS);
    project.gelato(&["export", "p.toml"]).expect(0, &[]);
    play(&project, &[serde_json::json!({"control": "plant", "steps": 500})], None);
    let round = |more: &[&str]| project.gelato(&[&["round", "p.toml", "--log", "run.csv"], more].concat());
    round(&["--deployed", "elsewhere"]).expect(2, &["there is no file `elsewhere/policy.safetensors`"]);
    assert!(!project.path("round-2").exists());
    round(&["--deployed", "export"]).expect(0, &[]);

    let second = |command: &str, more: &[&str]| project.gelato(&[&[command, "round-2.toml"], more].concat());
    second("run", &REGULATORS).expect(0, &[]);
    second("export", &[]).expect(1, &["no policy to export yet"]);
    second("run", &["--until", "policy.incumbent"]).expect(0, &[]);
    second("export", &[]).expect(1, &["better than `incumbent`, so keep it"]);
    second("run", &["--set", "policy.incumbent=old"])
        .expect(1, &["`old`, which is not among the candidates"]);

    project.gelato(&["round", "round-2.toml", "--log", "run.csv"]).expect(0, &[]);
    assert_has(&project.read("round-3.toml"), &[r#"["round-2/run.csv", "round-3/run.csv"]"#]);
}

#[test]
fn a_new_controllers_rows_are_no_baseline_however_its_log_was_saved() {
    let (project, _) = heater(true);
    play(&project, &["plant", "new"].map(|own| serde_json::json!({"control": own, "steps": 300})), None);
    let rows = project.read("run.csv");
    project.write("own.csv", &rows);
    let rows = rows.replace(",0,0,1,2\n", ",1,0,1,2\n");
    project.write("run.csv", &rows);
    let wide = format!("\u{feff}{rows}");
    project.write("wide.csv", Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes)));
    let mut zip = zip::ZipWriter::new(std::fs::File::create(project.path("run.zip")).unwrap());
    zip.start_file("run.csv", zip::write::SimpleFileOptions::default()).unwrap();
    std::io::Write::write_all(&mut zip, rows.as_bytes()).unwrap();
    zip.finish().unwrap();
    let baseline = |file: &str| {
        let appended = format!("--set=dataset.appended={file}");
        let run = project.run(&["--until", "dataset", "--set=dataset.baseline=temp>-1000", &appended]);
        run.stage("dataset")["metrics"]["baseline"]["steps"].as_u64().unwrap()
    };
    // The last of the new controller's 300 rows has no successor.
    assert_eq!(["run.csv", "wide.csv", "run.zip"].map(baseline), [baseline("own.csv") - 299; 3]);
    let unasked = project.run(&["--until", "dataset", "--set=dataset.appended=run.csv"]);
    assert_eq!(unasked.stage("dataset")["metrics"]["baseline"]["steps"], baseline("run.csv"));
}

#[test]
fn in_a_simulator_a_round_adds_the_last_policys_steps_and_starts_from_the_last_model() {
    let project = Project::new();
    project.write(
        "p.toml",
        "env = 'detour'
        [stages]
        logs-1 = { kind = 'dataset', collect = [{ policy = 'random', steps = 2000 }] }
        model-1 = { kind = 'model', needs = ['logs-1'], steps = 400, latent_dim = 4, hidden = [16], forward_hidden = [16] }
        policy-1 = { kind = 'policy', needs = ['logs-1'], algorithm = 'bc', steps = 20, hidden = [8] }
        logs-2 = { kind = 'dataset', collect = [{ policy = 'incumbent', steps = 1000 }], needs = { incumbent = 'policy-1', earlier_logs = 'logs-1' } }
        warm = { kind = 'model', needs = { dataset = 'logs-2', earlier_model = 'model-1' }, steps = 1, latent_dim = 4, hidden = [16], forward_hidden = [16] }
        other = { kind = 'model', needs = { dataset = 'logs-2', earlier_model = 'model-1' }, steps = 1, latent_dim = 5, hidden = [16], forward_hidden = [16] }",
    );
    let run = project.run(&[]);
    let [first, second]: [Dataset; 2] = ["logs-1", "logs-2"].map(|name| load(&run, name));
    assert!(
        second.logs.steps() == 3000 && second.logs.actions.values().starts_with(first.logs.actions.values())
    );
    let [earlier, warm, afresh] = ["model-1", "warm", "other"].map(|name| run.metric(name, "one_step_error"));
    assert!(warm < 2.0 * earlier && warm < 0.5 * afresh, "{earlier}, {warm}, {afresh}");
    assert_has(&run.notes("other"), &["starts afresh"]);
}
