//! The exported controller, on any reading and in each runtime.

use super::{BROKEN, Inputs, csv, description, exported, run_graph};
use gelato::{Matrix, Session};
use gelato_base::sampling::Seed;

const GOOD: [f32; 3] = [58.0, 25.0, 101_325.0];
const MEMORY: &str = "columns.action = ['valve']\nhistory = 1\n\
    derived = { area = 'sum(temp - 60)', ratio = 'temp / flow' }\nlimits = ['abs(valve - prev(valve)) <= 5']";

fn step(reading: &[f32], previous: &[f32]) -> Inputs {
    vec![("reading", vec![reading.to_vec()]), ("previous_action", vec![previous.to_vec()])]
}

#[test]
fn on_a_bad_input_it_holds_says_why_and_goes_on_as_if_that_step_had_not_been() {
    let project = exported(MEMORY);
    let about = description(&project, "policy")["controller"].take();
    let code = |name: &str| about["status"]["codes"][name].as_f64().unwrap() as f32;
    let good = |t: usize| step(&[55.0 + 0.2 * t as f32, 25.0, 101_325.0], &[50.0]);
    let mut faults = vec![(step(&[58.0, 0.0, 101_325.0], &[42.0]), "undefined_formula")];
    for (i, value) in BROKEN.into_iter().enumerate() {
        let mut reading = GOOD;
        reading[i % 3] = value;
        faults.extend([
            (step(&reading, &[42.0]), "bad_reading"),
            (step(&GOOD, &[value]), "bad_previous_action"),
        ]);
    }
    let clean: Vec<Inputs> = (0..faults.len()).map(good).collect();
    let mixed = clean.iter().zip(&faults).flat_map(|(good, (bad, _))| [good.clone(), bad.clone()]);
    let clean = run_graph(&project, "controller", &clean);
    for (runtime, steps) in run_graph(&project, "controller", &mixed.collect::<Vec<_>>()) {
        for ((pair, expected), (_, fault)) in steps.chunks(2).zip(&clean[&runtime]).zip(&faults) {
            let ([action, state], [held, after]) = (&pair[0][..], &pair[1][..]) else {
                panic!("not two outputs")
            };
            assert_eq!((&pair[0], state[0][0]), (expected, code("acted")), "{runtime}");
            let last = if *fault == "bad_previous_action" { action[0][0] } else { 42.0 };
            assert_eq!((held[0][0], after[0][0]), (last, code(fault)), "{runtime}: {fault}");
            assert_eq!(after[0][1..], state[0][1..], "{runtime}: {fault}");
        }
    }

    // A bad first reading starts nothing, and a spoilt state is dropped.
    let mut spoilt = good(0);
    spoilt.push(("state", vec![vec![f32::NAN; about["state_size"].as_u64().unwrap() as usize]]));
    let steps = [step(&[f32::NAN; 3], &[42.0]), good(0), spoilt, good(1)];
    for (runtime, steps) in run_graph(&project, "controller", &steps) {
        let results = |t: usize| (steps[t][0][0][0], steps[t][1][0][0]);
        assert_eq!([results(0), results(2)], [(42.0, -code("bad_reading")), (50.0, code("bad_state"))]);
        assert_eq!([&steps[1], &steps[3]], [&clean[&runtime][0], &clean[&runtime][1]], "{runtime}");
    }
}

#[test]
fn score_holds_and_predict_fails_where_it_holds_and_no_past_reading_stops_it_for_good() {
    let project =
        exported(&MEMORY.replace("'temp / flow'", "'temp / (flow - 1)', growth = 'flow / prev(flow)'"));
    let flows = [25.0, 1.0, 24.0, 0.0, 23.0, 22.0, 21.0];
    let rows = [0, 1, 2, 3, 4, 5, 6].map(|t| [58.0, flows[t], 101_325.0, 50.0 + t as f32]);
    project.write("today.csv", csv("temp,flow,press,valve", &rows));
    let printed = project.gelato(&["score", "p.toml", "today.csv"]).expect(0, &["no value on 2 rows"]).stdout;
    let scored = printed.lines().skip(1).map(|line| line.rsplit(',').next().unwrap().parse::<f32>().unwrap());
    let steps: Vec<Inputs> = (0..rows.len()).map(|t| step(&rows[t][..3], &rows[t.max(1) - 1][3..])).collect();
    let mut input = Vec::new();
    for (runtime, steps) in run_graph(&project, "controller", &steps) {
        let statuses: Vec<f32> = steps.iter().map(|outputs| outputs[1][0][0]).collect();
        assert_eq!(statuses, [1.0, 5.0, 1.0, 1.0, 5.0, 1.0, 1.0], "{runtime}");
        assert!(
            scored.clone().zip(&steps).all(|(own, outputs)| (own - outputs[0][0][0]).abs() < 1e-3),
            "{printed}"
        );
        input = steps[6][1][0][1..].to_vec();
    }

    let inputs = vec![input.clone(), [&[f32::NAN], &input[1..]].concat()];
    let session = Session::new(project.path(".gelato"), None).unwrap();
    let policy = session.policy(&session.resolve(project.path("p.toml"), &[]).unwrap(), None).unwrap();
    let predicted = policy.act(&Matrix::from_rows(input.len(), &inputs[..1])).unwrap();
    assert!(policy.act(&Matrix::from_rows(input.len(), &inputs)).unwrap_err().message.contains("row 1"));
    for (runtime, steps) in run_graph(&project, "policy", &[vec![("observation", inputs)]]) {
        let [actions, statuses] = [0, 1].map(|output| steps[0][output].concat());
        assert_eq!((actions[1], statuses), (55.0, vec![1.0, 2.0]), "{runtime}");
        assert!((actions[0] - predicted.row(0)[0]).abs() < 1e-3);
    }
}

#[test]
fn built_in_limits_hold_exactly_for_any_input() {
    let project = exported(
        "columns.action = ['valve', 'heat', 'cool', 'fan']\ndiscrete = ['fan']\nlimits = ['valve <= 0.1 * press - 10085', \
         'abs(valve - prev(valve)) <= 5', 'heat * cool <= 0', 'heat >= 10 * (temp < 52)', 'fan <= 4', 'fan >= flow - 26']",
    );
    let mut stream = Seed::new(0).stream("inputs", 0);
    let mut draw = |usual: &[(f32, f32)]| {
        let value = |&(middle, reach): &(f32, f32)| match stream.below(12) {
            0 => BROKEN[stream.below(BROKEN.len())],
            1 => stream.normal() * 10f32.powi(stream.below(15) as i32),
            _ => middle + stream.uniform(reach),
        };
        usual.iter().map(value).collect::<Vec<_>>()
    };
    let readings: Vec<_> = (0..3000).map(|_| draw(&[(57.0, 7.0), (25.0, 5.0), (101_325.0, 50.0)])).collect();
    let previous: Vec<_> =
        (0..3000).map(|_| draw(&[(50.0, 30.0), (20.0, 20.0), (20.0, 20.0), (3.0, 3.0)])).collect();
    let inputs = vec![("reading", readings.clone()), ("previous_action", previous.clone())];
    let about = description(&project, "policy");
    let [least, most] = ["action_low", "action_high"].map(|name| about[name][0].as_f64().unwrap());
    let results = run_graph(&project, "controller", &[inputs.clone(), inputs]);
    for (runtime, steps) in &results {
        for (outputs, row) in steps.iter().flat_map(|outputs| (0..3000).map(move |row| (outputs, row))) {
            // What is no reading gives a limit no value, and NaN fails each comparison below.
            let exact = |x: f32| if x.abs() <= 1e15 { f64::from(x) } else { f64::NAN };
            let [temp, flow, press] = [0, 1, 2].map(|col| exact(readings[row][col]));
            let [valve, heat, cool, fan] = [0, 1, 2, 3].map(|col| f64::from(outputs[0][row][col]));
            let (cap, before) = (0.1 * press - 10085.0, exact(previous[row][0]));
            let case =
                format!("{runtime}: {:?} and {:?} give {:?}", readings[row], previous[row], outputs[0][row]);
            assert!(
                (least..=most).contains(&valve) && heat * cool == 0.0 && [0.0, 2.0].contains(&fan),
                "{case}"
            );
            let can_keep_rate = before + 5.0 >= least && before - 4.9 < cap.min(most);
            let broken = [
                valve > cap && valve > least,
                can_keep_rate && (valve - before).abs() > 5.0,
                temp < 52.0 && heat < 10.0,
                flow > 26.001 && fan < 2.0,
            ];
            assert!(
                broken == [false; 4] && outputs[1][row].iter().all(|x| x.is_finite()),
                "{broken:?} {case}"
            );
        }
        assert!(
            steps[0][0].iter().any(|action| action[2] > 0.0),
            "a bound of 0 on `heat` leaves `cool` open"
        );
    }
    let statuses = |runtime: &str| results[runtime][1][1].iter().map(|state| state[0]).collect::<Vec<_>>();
    assert_eq!(statuses("onnxruntime"), statuses("tract"));
}

#[test]
fn where_an_operator_left_limits_in_conflict_the_earlier_one_wins() {
    let [heat, cool, apart] =
        ["abs(heat - prev(heat)) <= 5", "abs(cool - prev(cool)) <= 5", "heat * cool <= 0"];
    let (near, closed, closing) = (25.0..=35.0, 0.0..=0.0, 25.0..=25.01);
    for (limits, expected) in [
        ([cool, apart, heat], [&closed, &near]),
        ([apart, heat, cool], [&near, &closed]),
        ([heat, cool, apart], [&closing, &closing]),
    ] {
        let project = exported(&format!("columns.action = ['heat', 'cool']\nlimits = {limits:?}"));
        let steps = [step(&GOOD, &[30.0, 30.0]), step(&GOOD, &[30.0, 5.0])];
        for (runtime, steps) in run_graph(&project, "controller", &steps) {
            let [conflict, none] = [0, 1].map(|t| &steps[t][0][0]);
            assert!(
                (0..2).all(|col| expected[col].contains(&conflict[col])),
                "{runtime}: {limits:?}: {conflict:?}"
            );
            assert!(near.contains(&none[0]) && none[1] == 0.0, "{runtime}: {limits:?}: {none:?}");
        }
    }
}
