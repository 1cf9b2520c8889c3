//! A simulated room, with limits, disturbances and a switch, from its log to a deployed controller.

use crate::auto::tiny_auto;
use crate::data::{TRAIN, policy};
use crate::python::PYTHON;
use crate::support::{Project, Run, assert_has};
use gelato_base::arrays::{Matrix, stats};
use gelato_base::sampling::{Seed, Stream};
use serde::Deserialize;
use serde_json::{Value, json};

/// A reading is `temp`, `outside` and `setpoint`. An action is `heat`, `cool` and `fan`.
struct Room {
    reading: [f32; 3],
    /// Heat that no column shows.
    leak: f32,
    stream: Stream,
}

impl Room {
    fn new(seed: u64) -> Self {
        Self { reading: [20.0, 20.0, 20.0], leak: 0.0, stream: Seed::new(seed).stream("room", 0) }
    }

    /// The fan has the speeds 0, 2 and 5, and brings in air from outside.
    fn step(&mut self, &[heat, cool, fan]: &[f32; 3]) {
        let (stream, [temp, outside, setpoint]) = (&mut self.stream, &mut self.reading);
        *temp += (0.2 + 0.02 * fan) * (*outside - *temp)
            + 0.03 * (heat - cool)
            + self.leak
            + 0.02 * stream.normal();
        if stream.below(40) == 0 {
            *outside = 20.0 + stream.uniform(3.0);
        }
        if stream.below(40) == 0 {
            *setpoint = 20.0 + stream.uniform(4.0);
        }
    }

    /// Rows of a reading and an action, under a weak and noisy controller.
    fn log(&mut self, rows: usize) -> Vec<[f32; 6]> {
        let mut row = |_| {
            let [temp, outside, setpoint] = self.reading;
            let demand = 4.0 * (setpoint - temp) + self.stream.uniform(50.0);
            let action = [demand.max(0.0), (-demand).max(0.0), [0.0, 2.0, 5.0][self.stream.below(3)]];
            self.step(&action);
            [temp, outside, setpoint, action[0], action[1], action[2]]
        };
        (0..rows).map(&mut row).collect()
    }
}

fn csv(rows: &[[f32; 6]]) -> String {
    let line =
        |(i, row): (usize, &[f32; 6])| format!("{},{}\n", 30 * i, row.map(|x| x.to_string()).join(","));
    rows.iter()
        .enumerate()
        .map(line)
        .fold("time,temp,outside,setpoint,heat,cool,fan\n".to_owned(), |all, line| all + &line)
}

const ROOM: &str = "env = false
[stages.careful]
enabled = false
[stages.firm]
enabled = false
[stages.long]
enabled = false
[stages.far]
enabled = false
[stages.bold]
enabled = false
[stages.dataset]
source = 'room.csv'
columns = { time = 'time', obs = ['temp'], exogenous = ['outside', 'setpoint'], action = ['heat', 'cool', 'fan'] }
reward = '-abs(next(temp) - setpoint) - 0.1 * fan'
";

/// `more` are further settings of its dataset.
pub fn room(more: &str) -> Project {
    let project = tiny_auto(&format!("{ROOM}{more}"));
    project.write("room.csv", csv(&Room::new(0).log(4000)));
    project
}

fn train(project: &Project, settings: &str) -> Run {
    let sets = settings.split_whitespace().flat_map(|setting| ["--set", setting]);
    project.run(&sets.chain(TRAIN.iter().copied()).collect::<Vec<_>>())
}

#[derive(Deserialize)]
struct Deployed {
    observation: Vec<f32>,
    action: [f32; 3],
    drift: f32,
}

/// What onnxruntime makes of each row but the last, with the files in `export/`.
fn deployed(project: &Project, rows: &[[f32; 6]]) -> Vec<Deployed> {
    project.write("rows.json", json!(rows).to_string());
    let printed = PYTHON
        .script("tests/python/run_controller.py", &[&project.path("export"), &project.path("rows.json")]);
    serde_json::from_str(&printed).unwrap()
}

#[test]
fn a_policy_with_a_switch_beats_its_logs_and_keeps_a_limit_that_the_reward_would_break() {
    let project = room("limits = ['temp <= 22', 'heat * cool <= 0']");
    const SETTINGS: &str = "model.steps=1500 model.learning_rate=0.01 judge.steps=1000 tight.steps=3000 tight.hidden=[32,32] \
         tight.batch_size=64 tight.learning_rate=0.004 tight.discount=0.6 tight.rollouts=100 tight.rollout_every=200 \
         clone.steps=1000 clone.learning_rate=0.01";
    let run = train(&project, SETTINGS);
    let metrics = run.stage("policy")["metrics"].take();
    assert_eq!([&metrics["verdict"], &metrics["chosen"]], ["better", "tight"], "{metrics}");
    assert_has(
        metrics["explanation"].as_str().unwrap(),
        &["`temp <= 22` on", "`heat * cool <= 0` is built into it"],
    );
    let sets = SETTINGS.split_whitespace().flat_map(|setting| ["--set", setting]);
    project.gelato(&["export", "p.toml"].into_iter().chain(sets).collect::<Vec<_>>()).expect(0, &[]);
    assert_has(&project.read("export/policy.json"), &["\"verdict\": \"better\"", "\"threshold\""]);

    let (policy, mut room) = (policy(&run), Room::new(1));
    let mut play = |_| {
        let setpoint = room.reading[2];
        let action =
            policy.actions(&Matrix::new(room.reading.to_vec(), 3), None).values().try_into().unwrap();
        room.step(&action);
        [room.reading[0], setpoint, action[2]]
    };
    let steps: Vec<[f32; 3]> = (0..2000).map(&mut play).collect();
    let logged = Room::new(1).log(2000);
    assert!(stats::mean(logged.iter().map(|row| row[0] > 22.0)) > 0.1);
    assert!(stats::mean(steps.iter().map(|&[_, setpoint, _]| setpoint > 22.0)) > 0.1);
    assert!(stats::mean(steps.iter().map(|&[temp, ..]| temp > 22.0)) < 0.01);
    let reward = stats::mean(steps.iter().map(|[temp, setpoint, fan]| -(temp - setpoint).abs() - 0.1 * fan));
    assert!(reward > 0.4 * run.metric("dataset", "mean_return") / 4000.0, "{reward}");
    assert!(stats::mean(steps.iter().map(|&[.., fan]| fan == 0.0)) > 0.9);
}

#[test]
fn built_in_limits_hold_exactly_in_onnxruntime_whatever_the_reading() {
    let project = room(
        "history = 2\nderived = { error = 'temp - setpoint', area = 'sum(error, 7)', trend = 'temp - prev(temp)' }\n\
         limits = ['abs(heat - prev(heat)) <= 0.7', 'heat * cool <= 0', 'cool <= 33.3', 'fan - prev(fan) <= 3']",
    );
    train(&project, "tight.learning_rate=0.3 policy.steps=20");
    project
        .gelato(&[
            "export",
            "p.toml",
            "--set=tight.learning_rate=0.3",
            "--set=policy.steps=20",
            "--candidate=tight",
        ])
        .expect(0, &[]);
    let about: Value = serde_json::from_str(&project.read("export/policy.json")).unwrap();
    assert_eq!(about["sample_period"], 30.0);
    assert!(about["limits"].as_array().unwrap().iter().all(|limit| limit["built_in"] == true));

    let (mut rows, mut stream) = (Room::new(1).log(800), Seed::new(0).stream("wild", 0));
    rows[400..].iter_mut().flat_map(|row| &mut row[..3]).for_each(|x| *x = 1e4 * stream.normal());
    let steps = deployed(&project, &rows);
    for (Deployed { action: [heat, cool, fan], .. }, before) in steps[1..].iter().zip(&rows) {
        assert!(
            (f64::from(*heat) - f64::from(before[3])).abs() <= 0.7
                || before[3] > about["action_high"][0].as_f64().unwrap() as f32
        );
        assert!(heat * cool == 0.0 && (0.0..=33.3).contains(&f64::from(*cool)), "{heat} {cool}");
        assert!([0.0, 2.0, 5.0].contains(fan) && fan - before[5] <= 3.0, "{fan}");
    }
    assert!(steps.iter().any(|step| step.action[0] > 0.0) && steps.iter().any(|step| step.action[1] > 0.0));

    // The controller keeps its own history and sums, and acts as gelato does.
    let column =
        |name: &str| about["obs_columns"].as_array().unwrap().iter().position(|own| own == name).unwrap();
    let policy = gelato_learn::policy::Policy::read(
        &gelato_base::arrays::Arrays::open(&project.path("export/policy.safetensors")).unwrap(),
        &gelato_nn::host(),
    )
    .unwrap();
    let mut area = 0.0f32;
    for (t, Deployed { observation, action, .. }) in steps[..400].iter().enumerate() {
        area = (area + (rows[t][0] - rows[t][2])).clamp(-7.0, 7.0);
        assert!((observation[column("area")] - area).abs() < 1e-3);
        assert_eq!(observation[column("trend")], rows[t][0] - rows[t.max(1) - 1][0]);
        if t >= 2 {
            assert_eq!(
                [observation[column("temp[t-2]")], observation[column("cool[t-2]")]],
                [rows[t - 2][0], rows[t - 2][4]]
            );
        }
        let own = policy.actions(&Matrix::new(observation.clone(), observation.len()), None);
        assert!(
            own.values().iter().zip(action).all(|(own, theirs)| (own - theirs).abs() < 0.01),
            "{own:?} {action:?}"
        );
    }
}

#[test]
fn editing_the_reward_a_limit_or_the_baseline_retrains_no_model_and_status_says_so() {
    const MODELS: [&str; 6] = ["model", "variance", "embed", "index", "penalty", "judge"];
    let project = room("limits = ['temp <= 22']");
    project.run(TRAIN);
    for edit in [
        "reward=-abs(temp - 21)",
        "limits=['temp <= 23']",
        "derived.error=temp - setpoint",
        "baseline=fan < 5",
    ] {
        let edit = format!("--set=dataset.{edit}");
        assert_eq!(project.status(&[&edit]).those("cached"), MODELS, "{edit}");
        let run = project.run(&[TRAIN, &[&edit]].concat());
        assert_eq!(run.those("cached"), MODELS, "{edit}");
        assert_eq!(run.text("tight", "state"), "ran");
    }
    assert_eq!(project.status(&["--set=dataset.history=1"]).those("cached"), [""; 0]);
}

#[test]
fn a_candidate_that_heats_and_cools_at_once_is_unproven_where_the_logs_never_do() {
    // An actor that has hardly moved opens every valve halfway.
    let run = train(
        &room(""),
        "tight.learning_rate=1e-9 judge.steps=1000 clone.steps=1000 clone.learning_rate=0.01",
    );
    let tight = run.stage("policy")["metrics"]["candidates"][2].take();
    assert_eq!(
        [&tight["doubt"], &tight["unseen_pair"]],
        [&json!("unseen_pair"), &json!({"actions": [0, 1], "share": 1.0})]
    );
}

#[test]
fn the_exported_model_steps_as_gelatos_does_and_needs_no_policy() {
    let goal = "history = 2\nderived = { error = 'temp - setpoint', area = 'sum(error)' }\nlimits = 'abs(heat - prev(heat)) <= 9'";
    let several = room("[stages.model]\nforward_members = 2\nlayer_norm = true\nunroll = 3");
    for project in [room(goal), Project::new(), several] {
        project.gelato(&["export", "p.toml", "--model"]).expect(1, &["`gelato run p.toml`"]);
        project.run(&["--until", "penalty"]);
        project.gelato(&["export", "p.toml", "--model"]).expect(0, &[]);
        let printed = PYTHON.script("tests/python/run_model.py", &[&project.path("export")]);
        assert_eq!(serde_json::from_str::<Vec<f32>>(&printed).unwrap().len(), 5);
    }
}

#[test]
fn only_a_declared_plant_gets_the_tight_candidate() {
    let has_tight =
        |project: Project| project.status(&[]).stages().iter().any(|stage| stage["name"] == "tight");
    assert!(has_tight(room("")) && !has_tight(tiny_auto("")));
}

#[test]
fn score_gives_each_rows_time_the_policys_action_and_an_alarm_once_the_plant_changes() {
    let project =
        room("limits = ['abs(heat - prev(heat)) <= 20']\n[stages.model]\nsteps = 1500\nlearning_rate = 0.01");
    project.run(TRAIN);
    let mut room = Room::new(1);
    let mut rows = room.log(500);
    room.leak = 0.2;
    rows.extend(room.log(300));
    project.write("today.csv", csv(&rows));

    let printed = project.gelato(&["score", "p.toml", "today.csv", "--policy=tight"]).expect(0, &[]).stdout;
    let lines: Vec<Vec<&str>> = printed.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(lines[0][4..], ["time", "drift", "policy_heat", "policy_cool", "policy_fan"]);
    assert_eq!(lines.len(), 801);
    project.gelato(&["export", "p.toml", "--candidate=tight"]).expect(0, &[]);
    let steps = deployed(&project, &rows);
    for (t, (line, step)) in lines[1..].iter().zip(&steps).enumerate() {
        let numbers = line[4..].iter().map(|cell| cell.parse::<f32>().unwrap());
        let expected = [30.0 * t as f32, step.drift].into_iter().chain(step.action);
        assert!(numbers.zip(expected).all(|(own, theirs)| (own - theirs).abs() < 0.01), "{line:?}");
    }
    let alarms = |steps: &[Deployed]| stats::mean(steps.iter().map(|step| step.drift > 1.0));
    assert!(alarms(&steps[..500]) < 0.05 && alarms(&steps[550..]) > 0.95);

    let plain = project.gelato(&["score", "p.toml", "today.csv", "--no-actions"]).expect(0, &[]).stdout;
    assert_eq!(plain.lines().next(), Some("penalty,proximity,uncertainty,nearest"));
}
