//! A formula means one thing in every setting, and in the export.

use super::{Rows, csv, exported, logged_rows, plant, run_graph};
use crate::data::TRAIN;
use crate::support::Project;
use gelato::{Matrix, Session};
use gelato_base::sampling::{Seed, Stream};
use gelato_logs::formula::Expression;

#[test]
fn a_condition_holds_on_the_same_rows_in_every_setting() {
    let project = plant("columns.action = ['valve']");
    // In tenths, the logged values are whole numbers.
    let tenths = |row: &[f32; 7]| row.map(|x| (10.0 * x).round() as i32);
    type Test = fn([i32; 7]) -> bool;
    let cases: [(&str, Test); 4] = [
        ("55 <= temp <= 60", |[temp, ..]| (550..=600).contains(&temp)),
        ("not 55.3 < temp < 60.1", |[temp, ..]| temp <= 553 || temp >= 601),
        ("temp - flow >= 32.3", |[temp, flow, ..]| temp - flow >= 323),
        ("temp / 10 > 5.53 or flow == 21.3", |[temp, flow, ..]| temp > 553 || flow == 213),
    ];
    for (condition, holds) in cases {
        let count = logged_rows().iter().filter(|row| holds(tenths(row))).count() as f64;
        let metrics = |settings: &[String]| {
            let flags: Vec<String> = settings.iter().map(|own| format!("--set=dataset.{own}")).collect();
            let flags = flags.iter().map(String::as_str).chain(["--until", "dataset"]);
            project.run(&flags.collect::<Vec<_>>()).stage("dataset")["metrics"].take()
        };
        assert_eq!(metrics(&[format!("reward={condition:?}")])["mean_return"], count, "{condition}");
        let ones = || "reward='temp > 0'".to_owned();
        assert_eq!(metrics(&[ones(), format!("where={condition:?}")])["steps"], count, "{condition}");
        let limit = format!("limits=['valve < -1 or ({condition})']");
        let rate = |own: serde_json::Value| own["limits"][0]["logged_violation_rate"].as_f64().unwrap();
        assert_eq!((rate(metrics(&[ones(), limit.clone()])) * 500.0).round(), 500.0 - count, "{condition}");
        assert_eq!(rate(metrics(&[ones(), limit, format!("baseline={condition:?}")])), 0.0, "{condition}");
    }
}

#[test]
fn a_limit_switches_at_the_logged_number_in_score_and_in_the_controller() {
    let project = exported("columns.action = ['valve']\nlimits = ['valve <= 80.3 - 60 * (flow >= 21.3)']");
    let rows = [21.3f32.next_down(), 21.3].map(|flow| [58.0, flow, 101_325.0, 50.0]);
    project.write("today.csv", csv("temp,flow,press,valve", &rows));
    let printed = project.gelato(&["score", "p.toml", "today.csv"]).expect(0, &[]).stdout;
    let scored: Vec<f32> = printed.lines().filter_map(|line| line.rsplit(',').next()?.parse().ok()).collect();
    assert!(scored[1] <= 20.3 && scored[0] > 3.0 * scored[1], "{printed}");
    let inputs = vec![("observation", rows.map(|row| row[..3].to_vec()).into())];
    for (runtime, steps) in run_graph(&project, "policy", &[inputs]) {
        assert!(
            steps[0][0].iter().zip(&scored).all(|(action, own)| (action[0] - own).abs() < 1e-3),
            "{runtime}"
        );
    }
}

#[test]
fn a_long_formula_is_stored_trained_on_and_exported() {
    let mean = format!("({}) / 150", ["temp"; 150].join("+"));
    let project = exported(&format!(
        "columns.action = ['valve']\nderived = {{ mean = '{mean}' }}\nlimits = ['valve <= {mean}']"
    ));
    assert_eq!(project.gelato(&["score", "p.toml", "log.csv"]).expect(0, &[]).stdout.lines().count(), 501);
    project.attempt(&[TRAIN, &["--set=dataset.reward=min(temp, 1e999)"]].concat()).expect(2, &["too large"]);
}

const NUMBERS: [f64; 8] = [0.0, 1.0, -2.0, 0.1, 0.3, 21.0, 21.3, 0.5];

fn pick<T: Copy>(stream: &mut Stream, options: &[T]) -> T {
    options[stream.below(options.len())]
}

/// A formula over `a` and `b`, with few brackets, so that precedence matters.
fn formula(stream: &mut Stream, depth: usize) -> String {
    if depth == 0 {
        let number = pick(stream, &NUMBERS).to_string();
        return pick(stream, &["a", "b", "a", "b", &number]).to_owned();
    }
    let [x, y, z] = [0; 3].map(|_| formula(stream, depth - 1));
    let [first, second] = [0; 2].map(|_| pick(stream, &["<", "<=", "==", "!=", ">=", ">"]));
    match stream.below(8) {
        0..3 => format!("{x} {} {y}", pick(stream, &["+", "-", "*", "/"])),
        3 => format!("{}({x})", pick(stream, &["abs", "sqrt", "log", "sin", "cos", "tanh", "-"])),
        4 => format!("{}({x}, {y})", pick(stream, &["min", "max"])),
        5 => format!(
            "{}^{}",
            pick(stream, &[&format!("({x})"), "exp(a / 9)"]),
            pick(stream, &["2", "3", "-1"])
        ),
        6 => format!("({x} {first} {y} {second} {z})"),
        _ => format!("(not {x} {first} {y} {} {z} {second} 0.3)", pick(stream, &["and", "or"])),
    }
}

#[test]
fn random_formulas_have_one_value_in_a_table_in_a_dataset_and_in_each_runtime() {
    let in_table = |text: &str, [a, b]: [f64; 2]| {
        let column = |mention: &Expression<String>| if mention.column().unwrap() == "a" { a } else { b };
        Expression::parse(text).unwrap().evaluate(&column)
    };
    // A derived observation needs a value on the logs. The model passes `a` and `b` on, and computes each from them.
    let mut stream = Seed::new(0).stream("formulas", 0);
    let all = (0..150).map(|i| formula(&mut stream, 1 + i % 3));
    let formulas: Vec<String> = all.filter(|text| in_table(text, [1.7, 2.9]).abs() < 1e6).collect();
    let derived: String =
        formulas.iter().enumerate().map(|(i, text)| format!("f{i:03} = '{text}'\n")).collect();
    let project = Project::new();
    let log: Vec<_> = logged_rows().iter().map(|row| [row[0], 1.7, 2.9, row[3]]).collect();
    project.write("log.csv", csv("x,a,b,valve", &log));
    project.extend(&format!(
        "env = false\n[stages.dataset]\nsource = 'log.csv'\nreward = 'x'\n\
         columns = {{ obs = ['x', 'a', 'b'], exogenous = ['a', 'b'], action = ['valve'] }}\n\
         [stages.dataset.derived]\n{derived}"
    ));
    project.run(&["--until", "penalty"]);
    project.gelato(&["export", "p.toml", "--model"]).expect(0, &[]);

    let pairs: Vec<[f64; 2]> = NUMBERS.iter().flat_map(|&a| NUMBERS.map(|b| [a, b])).collect();
    let observation =
        |&[a, b]: &[f64; 2]| [vec![57.0, a as f32, b as f32], vec![0.0; formulas.len()]].concat();
    let (observations, actions): (Rows, Rows) =
        pairs.iter().map(|pair| (observation(pair), vec![50.0])).unzip();
    let session = Session::new(project.path(".gelato"), None).unwrap();
    let model = session.model(&session.resolve(project.path("p.toml"), &[]).unwrap(), None).unwrap();
    let [given, taken] = [&observations, &actions].map(|rows| Matrix::from_rows(rows[0].len(), rows));
    let own = model.predict(&given, &taken, None).unwrap().next_observations;
    let mut results = vec![("gelato".to_owned(), own.iter().map(<[f32]>::to_vec).collect::<Rows>())];
    let runtimes = run_graph(&project, "model", &[vec![("observation", observations), ("action", actions)]]);
    results.extend(runtimes.into_iter().map(|(runtime, steps)| (runtime, steps[0][0].clone())));

    let (mut differences, mut undefined) = (Vec::new(), 0);
    for (evaluator, rows) in &results {
        for (pair, row) in pairs.iter().zip(rows) {
            for (text, &value) in formulas.iter().zip(&row[3..]) {
                let (value, expected) = (f64::from(value), in_table(text, *pair));
                undefined += usize::from(!expected.is_finite());
                let agrees = match expected.is_finite() {
                    true => (value - expected).abs() <= 1e-3 * (1.0 + expected.abs()),
                    false => !value.is_finite(),
                };
                differences.extend(
                    (!agrees).then(|| format!("{evaluator}: {text} at {pair:?}: {value}, not {expected}")),
                );
            }
        }
    }
    assert!(formulas.len() > 100 && undefined > 100 && differences.is_empty(), "{}", differences.join("\n"));
}
