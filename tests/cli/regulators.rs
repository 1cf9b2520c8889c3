//! A plant that is identified, from its log to a regulator on the true plant.

use crate::handover::run_graph;
use crate::support::{Project, assert_has};
use gelato_base::arrays::stats;
use gelato_base::sampling::{Seed, Stream};
use gelato_control::Controller;
use gelato_learn::policy::Policy;
use serde_json::Value;

/// A lag behind two steps of dead time, with a load that drifts unmeasured. A reading is `temp` and `setpoint`.
pub struct Heater {
    temp: f32,
    load: f32,
    setpoints: Vec<f32>,
    pub valve: [f32; 3],
    t: usize,
    stream: Stream,
}

impl Heater {
    pub fn new(seed: u64, has_changes: bool) -> Self {
        let mut stream = Seed::new(seed).stream("heater", 0);
        let hold = |_| vec![60.0 + f32::from(has_changes) * stream.uniform(3.0); 20 + stream.below(60)];
        Self {
            setpoints: (0..400).flat_map(hold).collect(),
            temp: 60.0,
            load: 0.0,
            valve: [50.0; 3],
            t: 0,
            stream,
        }
    }

    pub fn read(&mut self) -> [f32; 2] {
        [self.temp + 0.03 * self.stream.normal(), self.setpoints[self.t]]
    }

    /// It gives the error.
    pub fn step(&mut self, valve: f32) -> f32 {
        self.valve = [valve, self.valve[0], self.valve[1]];
        self.load = 0.995 * self.load + 0.05 * self.stream.normal();
        self.temp += 0.15 * (60.0 + 0.3 * (self.valve[2] - 50.0) + self.load - self.temp);
        self.t += 1;
        (self.temp - self.setpoints[self.t - 1]).abs()
    }
}

const PIPELINE: &str = "extends = 'auto'
[stages]
dataset.source = 'heater.csv'
dataset.columns = { time = 'time', obs = ['temp'], exogenous = ['setpoint'], action = ['valve'] }
dataset.reward = '-abs(next(temp) - setpoint) - 0.01 * abs(valve - prev(valve))'
dataset.limits = ['abs(valve - prev(valve)) <= 8']
model = { steps = 20, hidden = [8], forward_hidden = [8] }
variance.steps = 10
penalty.audit_pairs = 2
policy = { steps = 60, hidden = [8], rollouts = 30, clone_steps = 10 }
eval.steps = 10
";

/// The log of a slow PI controller, and its mean error.
pub fn heater(has_changes: bool) -> (Project, f64) {
    let (mut plant, mut text, mut errors, mut last) =
        (Heater::new(0, has_changes), "time,temp,setpoint,valve\n".to_owned(), Vec::new(), 0.0);
    for t in 0..5000 {
        let [temp, setpoint] = plant.read();
        let valve = plant.valve[0] + 0.8 * (setpoint - temp - last) + 0.15 * (setpoint - temp);
        text += &format!(
            "{} {:02}:{:02},{temp},{setpoint},{valve}\n",
            format_args!("2026-01-0{}", 1 + t / 1440),
            t / 60 % 24,
            t % 60
        );
        last = setpoint - temp;
        errors.push(plant.step(valve));
    }
    let project = Project::new();
    project.write("heater.csv", text);
    project.write("p.toml", PIPELINE);
    (project, stats::mean(errors))
}

/// A policy's steps on the true plant: each reading, the valve's position, its action, and the error.
fn deploy(policy: &Policy, leads: &[usize]) -> Vec<(Vec<f32>, f32, f32, f32)> {
    let (mut plant, layout, mut seen) = (Heater::new(1, true), policy.layout(), None::<Vec<f32>>);
    let step = |t: usize| {
        let (position, known) =
            (plant.valve[0], leads.iter().map(|lead| plant.setpoints[t + lead]).collect::<Vec<_>>());
        let reading = [&plant.read()[..], &known].concat();
        let now = seen.take().map_or_else(
            || layout.first(&reading, &[position]),
            |last| layout.next(&last, &[position], &reading),
        );
        let action = policy.actions(&gelato::Matrix::from_rows(now.len(), [&now]), None).row(0)[0];
        seen = Some(now);
        (reading, position, action, plant.step(action))
    };
    (0..3000).map(step).collect()
}

fn true_error(policy: &Policy, leads: &[usize]) -> f64 {
    stats::mean(deploy(policy, leads).iter().map(|step| step.3))
}

fn description(project: &Project) -> Value {
    serde_json::from_str(&project.read("export/policy.json")).unwrap()
}

#[test]
fn closed_loop_logs_give_a_regulator_that_is_as_good_as_judged_and_exports_whole() {
    let (project, logged) = heater(true);
    let run = project.run(&[]);
    let (choice, policy): (_, Policy) =
        (run.stage("policy")["metrics"].take(), crate::closed_loop::load(&run, "policy"));
    assert!(choice["verdict"] == "better" && policy.own_history().is_some(), "{choice}");
    assert_has(
        choice["explanation"].as_str().unwrap(),
        &["%, or ", " an hour", "20% weaker", "only the logged range", "`action_low`"],
    );
    assert_has(
        run.stage("pid")["metrics"]["tuning"]["gains"].as_str().unwrap(),
        &["`valve` holds `temp`: Kc ", " s, Td "],
    );
    let candidates = choice["candidates"].as_array().unwrap();
    let names = Vec::from_iter(candidates.iter().map(|own| own["name"].as_str().unwrap()));
    assert_eq!(names, ["clone", "best-clone", "bold", "tight", "pid", "mpc", "descent"]);

    let steps = deploy(&policy, &[]);
    let cost = stats::mean(
        steps.iter().map(|(_, position, action, error)| error + 0.01 * (action - position).abs()),
    );
    let chosen = candidates.iter().find(|own| own["name"] == choice["chosen"]).unwrap();
    let judged =
        -chosen["judged_return"].as_f64().unwrap() / choice["evidence"]["mean_steps"].as_f64().unwrap();
    assert!(cost < 0.6 * logged && (judged / cost - 1.0).abs() < 0.2, "{logged}, {judged}, {cost}");

    project.gelato(&["export", "p.toml"]).expect(0, &[]);
    assert!(description(&project)["guard"].is_object());
    let inputs = |(reading, position, ..): &(Vec<f32>, f32, f32, f32)| {
        vec![("reading", vec![reading.clone()]), ("previous_action", vec![vec![*position]])]
    };
    for outputs in run_graph(&project, "controller", &Vec::from_iter(steps[..80].iter().map(inputs))).values()
    {
        assert!(
            outputs.iter().zip(&steps).all(|(own, step)| (own[0][0][0] - step.2).abs() < 2e-3),
            "{outputs:?}"
        );
    }
    project
        .gelato(&["export", "p.toml", "--candidate", "firm"])
        .expect(1, &["left out, since the plant was identified"]);
    assert_has(&project.gelato(&["score", "p.toml", "heater.csv"]).expect(0, &[]).stdout, &["policy_valve"]);
    let page = project.gelato(&["report", "p.toml", "--format", "html"]).expect(0, &[]).stdout;
    assert_has(&page, &["is judged better than the logs", "the judge, with its 90% band"]);

    // The export can be judged again, as one more candidate.
    project.write("p.toml", format!("{PIPELINE}theirs = {{ kind = 'import', file = 'export/policy.safetensors', candidate_of = 'policy' }}"));
    assert_eq!(
        project.run(&["--until", "policy.theirs"]).metric("policy.theirs", "judged_return"),
        chosen["judged_return"]
    );
}

#[test]
fn a_regulator_is_judged_before_any_network_is_trained_and_can_be_exported_at_once() {
    let (project, _) = heater(true);
    project.gelato(&["export", "p.toml"]).expect(1, &["no policy to export yet"]);
    project
        .attempt(&["--until", "policy.pid"])
        .expect(0, &["[policy.pid] a gain of", "better than the logs"]);
    let exported =
        project.gelato(&["export", "p.toml"]).expect(0, &["only some candidates have been judged"]);
    assert_has(&exported.stdout, &["Better: `pid`"]);

    let progress = project
        .attempt(&["-j", "1", "--set", "dataset.action_low=0", "--set", "dataset.action_high=100"])
        .expect(0, &[]);
    let place = |stage: &str| progress.stderr.find(&format!("[{stage}] done")).unwrap();
    assert!(place("policy.descent") < place("model") && !progress.stdout.contains("only the logged range"));
}

#[test]
fn logs_that_nothing_excited_prove_no_regulator() {
    let (project, _) = heater(false);
    project.write(
        "p.toml",
        PIPELINE.replace("[stages]", "[stages]\ndataset.action_low = 0\ndataset.action_high = 100"),
    );
    let choice = project.run(&["--until", "policy"]).stage("policy")["metrics"].take();
    assert_eq!([&choice["verdict"], &choice["outcome"]], ["unproven", "cannot_tell"]);
    assert_has(
        choice["explanation"].as_str().unwrap(),
        &["do not show what `valve` does", "changes of setpoint"],
    );
}

#[test]
fn a_known_future_is_used_and_comes_in_the_reading() {
    let (project, _) = heater(true);
    let error = |ahead: &str, leads: &[usize]| {
        project.write(
            "p.toml",
            format!(
                "{PIPELINE}descent.steps = 500\ndataset.action_low = 0\ndataset.action_high = 100\n{ahead}"
            ),
        );
        true_error(&crate::closed_loop::load(&project.run(&["--until", "descent"]), "descent"), leads)
    };
    let (blind, seeing) = (error("", &[]), error("dataset.ahead = { Setpoint = 6 }", &[1, 2, 3, 4, 6]));
    assert!(seeing < 0.7 * blind, "{seeing} against {blind}");
    project.run(&["--until", "penalty"]);
    project.gelato(&["score", "p.toml", "heater.csv", "--policy", "descent"]).expect(0, &[]);
    for (ahead, code, words) in [
        ("{temp=3}", 1, "which the actions may move"),
        ("{cost=3}", 1, "no observation"),
        ("{setpoint=0}", 2, "1 to 1000 steps"),
    ] {
        project
            .attempt(&["--until", "dataset", "--set", &format!("dataset.ahead={ahead}")])
            .expect(code, &[words]);
    }
}

#[test]
fn logs_that_do_not_suit_least_squares_are_judged_by_the_networks() {
    let (project, _) = heater(true);
    project.write(
        "heater.csv",
        String::from_iter(project.read("heater.csv").lines().take(100).flat_map(|line| [line, "\n"])),
    );
    let run = project.run(&["--set", "judge.steps=20"]);
    assert_has(run.stage("pid")["metrics"]["left_out"].as_str().unwrap(), &["too short"]);
    let choice = run.stage("policy")["metrics"].take();
    assert!(
        choice["candidates"].as_array().unwrap().len() == 8
            && choice["evidence"]["replays_the_logs"] == false
    );
}

#[test]
fn on_random_loops_the_interval_holds_the_true_gain() {
    let project = Project::new();
    let arguments = ["--gelato", crate::support::GELATO, "--fitted", "0", "2"].map(std::path::Path::new);
    let table = crate::python::PYTHON
        .script("benches/proving.py", &[&[&*project.path("work")], &arguments[..]].concat());
    assert_has(&table, &["| All | 2 | 2 | 0 | 2 | 2 | 2 |"]);
}

#[test]
fn an_onnx_file_and_a_python_function_are_judged_with_their_memory_and_never_chosen() {
    let (project, _) = heater(true);
    project.run(&["--until", "policy.mpc"]);
    project.gelato(&["export", "p.toml"]).expect(0, &[]);
    let logged_controller = "def act(reading, state):
    state or print('it may print')
    last, valve = state or (reading[1] - reading[0], 50.0)
    error = reading[1] - reading[0]
    valve += 0.8 * (error - last) + 0.15 * error
    return valve, (error, valve)";
    project.write("theirs.py", logged_controller);
    let import = |name: &str, file: &str| {
        format!("{name} = {{ kind = 'import', file = '{file}', candidate_of = 'policy' }}\n")
    };
    let others = "descent.enabled = false\npid.enabled = false\n";
    project.write(
        "p.toml",
        [PIPELINE, others, &import("graph", "export/controller.onnx"), &import("function", "theirs.py")]
            .concat(),
    );
    let run = |args: &[&str]| {
        let path = crate::python::PYTHON.0.parent().unwrap();
        crate::support::Run::from(
            project.command(&["run", "p.toml", "--json"]).args(args).env("PATH", path).output().unwrap(),
        )
    };
    let all = run(&[]).expect(0, &["it may print"]);
    let [own, graph, function] =
        ["mpc", "graph", "function"].map(|name| all.metric(&format!("policy.{name}"), "judged_return"));
    let logged = all.metric("policy.mpc", "logged_return");
    assert!(
        (graph / own - 1.0).abs() < 0.03 && (function / logged - 1.0).abs() < 0.2,
        "{own}, {graph}; {logged}, {function}"
    );
    let choice = all.stage("policy")["metrics"].take();
    assert_eq!(choice["chosen"], "mpc");
    assert_has(choice["explanation"].as_str().unwrap(), &["`graph` is a program, which is never chosen"]);
    project.gelato(&["report", "p.toml", "--format", "html"]).expect(0, &[]);
    project.gelato(&["export", "p.toml", "--candidate", "graph"]).expect(1, &["which gelato only judges"]);

    for (text, words) in [
        ("", "no function `act`"),
        ("act = lambda x: [1, 2]", "is 1 finite numbers"),
        ("act = lambda x: 1 / 0", "ZeroDivisionError"),
    ] {
        project.write("theirs.py", text);
        run(&["--until", "policy.function"]).expect(1, &[words]);
    }
}
