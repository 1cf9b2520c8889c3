//! `gelato report`, and TensorBoard's events.

use crate::fixture::Table;
use crate::python::REPORT_PEERS;
use crate::support::{Project, Run, assert_has, repository};
use serde_json::{Value, json};

pub const HOSTILE: &str = "=1+1<img src=x onerror=alert(1)>\"'$(touch made)|&";

pub fn report(project: &Project, flags: &[&str]) -> String {
    project.gelato(&[&["report", "p.toml"], flags].concat()).expect(0, &[]).stdout
}

fn cells(project: &Project, flags: &[&str]) -> Vec<Value> {
    serde_json::from_str::<Value>(&report(project, &[flags, &["--json"]].concat())).unwrap()["cells"]
        .as_array()
        .unwrap()
        .clone()
}

fn column(cells: &[Value], name: &str) -> Value {
    cells.iter().map(|cell| cell[name].clone()).collect()
}

#[test]
fn a_half_finished_sweep_is_reported_by_the_settings_that_differ() {
    let project = Project::new();
    project.extend("[sweep]\n'penalty.k' = [5, 20]\n'policy.lambda' = [0, 1]\nseed = [0, 1]");
    assert_eq!(column(&cells(&project, &[]), "pending"), json!([2, 2, 2, 2]));
    project.run(&["--set", "penalty.k=5"]);
    let one = project
        .run(&["--set", "penalty.k=20", "--set", "policy.lambda=1", "--set", "seed=1"])
        .metric("eval", "mean_return");
    let all = cells(&project, &[]);
    assert_eq!((column(&all, "seeds"), column(&all, "pending")), (json!([2, 2, 0, 1]), json!([0, 0, 2, 1])));
    assert_eq!(all[3]["settings"], json!({"penalty.k": 20, "policy.lambda": 1}));
    assert!(all[3]["mean"] == one && all[3]["std"].is_null() && all[2]["mean"].is_null());

    let wide = report(&project, &["--rows", "k", "--columns", "lambda"]);
    assert_has(
        &wide,
        &["penalty.k", "policy.lambda=0", "} (2)", "(1 of 2)", "mean_return, as mean", "not D4RL"],
    );
    // What is named in neither still gets rows of its own.
    assert_eq!(cells(&project, &["--rows", "k"]).len(), 4);
    assert_eq!(cells(&project, &["--columns", "seed"]).len(), 8);
    assert_eq!(column(&cells(&project, &["--metric", "model.one_step_error"]), "seeds"), json!([2]));
    assert_has(&report(&project, &["--format", "latex"]), &["\\begin{tabular}{llrrrrr}", "\\bottomrule"]);
    assert_has(
        &report(&project, &["--format", "markdown"]),
        &["| penalty.k | policy.lambda | seeds |", "|---|---|--:|"],
    );
    project.gelato(&["report", "p.toml", "--rows", "lamda"]).expect(2, &["no axis or setting `lamda`"]);
    project
        .gelato(&["report", "p.toml", "--metric", "mean_retrun"])
        .expect(2, &["did you mean `mean_return`?"]);

    project.gelato(&["cache", "gc", "--max-size", "0"]).expect(0, &[]);
    assert_eq!(cells(&project, &[]), all);
}

#[test]
fn several_files_are_told_apart_by_their_settings_and_pooled_only_over_seeds() {
    let project = Project::new();
    let edits = [
        "seed = 1",
        "[stages.penalty]\nk = 5",
        "[stages.policy]\nalgorithm = 'bc'",
        "",
        "[stages.index]\nlists = 3",
    ];
    let files: Vec<String> = (0..edits.len()).map(|i| format!("{i}.toml")).collect();
    files
        .iter()
        .zip(edits)
        .for_each(|(file, edit)| project.write(file, format!("extends = 'p.toml'\n{edit}")));
    let files: Vec<&str> = files.iter().map(String::as_str).collect();
    project.run(&[]);
    let all = cells(&project, &files);
    assert_eq!((column(&all, "seeds"), column(&all, "pending")), (json!([1, 0, 0, 0]), json!([1, 1, 1, 1])));
    assert_eq!(
        all[2]["settings"],
        json!({"penalty.k": null, "policy.algorithm": "bc", "policy.imitation_share": 1.0, "index.lists": null})
    );
}

#[test]
fn a_baseline_appears_once_whatever_is_swept_that_it_does_not_read() {
    let project = Project::new();
    project.extend("[sweep]\n'penalty.k' = [5, 20]\n'policy.algorithm' = ['sac', 'bc']\nseed = [0, 1]");
    let all = cells(&project, &[]);
    let expected = [(json!(5), "sac"), (Value::Null, "bc"), (json!(20), "sac")];
    let expected = expected.map(|(k, algorithm)| json!({"penalty.k": k, "policy.algorithm": algorithm}));
    assert_eq!((column(&all, "settings"), column(&all, "pending")), (json!(expected), json!([2, 2, 2])));
}

/// Two clones on each of two sets of logs, which are told apart by a label.
pub const TWO_TASKS: &str = "[report]\nrows = ['method']\ncolumns = ['task']\n\
    labels = { long = 'Trained', mean_return = 'Return', 'policy.steps' = 'Updates' }\n\
    [stages.policy]\nalgorithm = 'bc'\nlearning_rate = 0.01\n[stages.eval]\nsnapshots = true\n\
    [sweep]\nseed = [0, 1]\nmethod = { short.policy.steps = 10, long.policy.steps = 300 }\n\
    task.walker.dataset.collect = [{ policy = 'detour-walker', steps = 2000 }]\n\
    task.random.dataset.collect = [{ policy = 'random', steps = 2000 }]";

#[test]
fn a_table_has_labels_one_precision_the_best_in_bold_single_seeds_and_a_mean_across_tasks() {
    let project = Project::new();
    project.extend(TWO_TASKS);
    project.run(&[]);
    let all = cells(&project, &[]);
    let at = |method: &str, task: &str| {
        all.iter().find(|cell| cell["settings"] == json!({"method": method, "task": task})).unwrap()
    };
    let mean = |method, task| at(method, task)["mean"].as_f64().unwrap();
    let cell = |method, other, task| {
        let seeds = [0, 1].map(|i| at(method, task)["results"][i]["value"].as_f64().unwrap());
        let text = format!("{:.1} {{{:.1}, {:.1}}} (2)", mean(method, task), seeds[0], seeds[1]);
        if mean(method, task) > mean(other, task) { format!("**{text}**") } else { text }
    };
    let overall = |method| (mean(method, "walker") + mean(method, "random")) / 2.0;
    let long = ["walker", "random"].map(|task| cell("long", "short", task));
    assert_has(
        &report(&project, &["--format", "md"]),
        &[
            "| method | walker | random | mean |",
            &format!("| Trained | {} | {} | **{:.1}** |", long[0], long[1], overall("long")),
            &format!("| short | {} |", cell("short", "long", "walker")),
            "Return, as mean",
        ],
    );
    let turned = report(&project, &["--rows", "task", "--columns", "method", "--format", "tex"]);
    assert_has(&turned, &[&format!("mean & {:.1} & \\textbf{{{:.1}}}", overall("short"), overall("long"))]);
    assert_has(&report(&project, &["--columns", "policy.steps"]), &["Updates=300"]);
    assert!(!report(&project, &["--columns", "seed"]).contains("\nmean "));
    project.gelato(&["report", "p.toml", "--set", "report.labels.long=3"]).expect(2, &["label of `long`"]);
}

#[test]
fn a_copied_cache_reports_without_the_data_and_names_its_processor() {
    let project = Table::walk(30, 20).project();
    project.run(&[]);
    let before = cells(&project, &[]);
    let entry = project
        .read(&format!(".gelato/entries/{}/entry.json", before[0]["results"][0]["key"].as_str().unwrap()));
    let processor = &before[0]["results"][0]["processor"];
    assert!(processor.is_string() && entry.contains(&processor.to_string()));

    let copy = Project::new();
    project.program("cp").args(["-R", ".gelato", "p.toml"]).arg(copy.path("")).output().unwrap();
    assert_eq!(cells(&copy, &[]), before);
    copy.gelato(&["report", "p.toml", "--out", "page.html"])
        .expect(0, &["`dataset`: its files are not here"]);
    assert_eq!(cells(&copy, &["--set", "policy.lambda=7"])[0]["pending"], 1);
    // Other data, or the same read in another way, was never run.
    for edit in ["dataset.source=other.hdf5", "dataset.history=1"] {
        let run = copy.gelato(&["report", "p.toml", "--set", edit]);
        assert!(run.stdout.is_empty() && run.stderr.contains("there is no file"), "{}", run.stderr);
    }
}

#[test]
fn summaries_agree_with_rliable_and_events_with_tensorboard() {
    let project = Project::new();
    project.extend(&format!(
        "[stages.model]\nsteps = 250\n[stages.eval]\nepisodes = 1\n[sweep]\n'eval.seed' = {:?}",
        (0..13).collect::<Vec<_>>()
    ));
    let run = project.run(&[]);
    let ours = cells(&project, &[]).remove(0);
    project.write("cell.json", ours.to_string());
    let printed = REPORT_PEERS.script(
        "tests/python/check_report.py",
        &[&project.path("cell.json"), &project.path(".gelato/tensorboard")],
    );
    let theirs: Value = serde_json::from_str(&printed).unwrap();
    let gap = |name: &str| {
        (ours[name].as_f64().unwrap() - theirs[name].as_f64().unwrap()).abs() / ours["std"].as_f64().unwrap()
    };
    assert!(["mean", "std", "iqm"].map(gap).iter().all(|&gap| gap < 1e-9), "{ours} {theirs}");
    assert!(
        ["mean_low", "mean_high", "iqm_low", "iqm_high"].map(gap).iter().all(|&gap| gap < 0.07),
        "{ours} {theirs}"
    );

    let curves: Value =
        serde_json::from_slice(&std::fs::read(run.file("model", "../curves.json")).unwrap()).unwrap();
    let points = |curve: &Value| serde_json::from_value::<Vec<(u64, f32)>>(curve.clone()).unwrap();
    assert_eq!(points(&theirs["events"]["model/reward"]), points(&curves["reward"]));
    assert!(points(&curves["reward"]).len() == 3 && theirs["events"]["policy/critic_loss"].is_array());
}

pub fn hostile_project() -> Project {
    let project = Project::new();
    let name = format!("{HOSTILE:?}");
    project.extend(&format!(
        "[stages.eval]\nenabled = false\n[stages.{name}]\nkind = 'eval'\nsnapshots = true\n[sweep.{name}.{name}]\npolicy.lambda = 0\n[sweep.{name}.plain]\n\
         [stages.second]\nkind = 'dataset'\ncollect = [{{ policy = 'random', steps = 50 }}]\n[stages.novelty]\nstates = 20"
    ));
    project.run(&[]);
    project
}

#[test]
fn names_stay_text_in_a_csv_file() {
    let printed = report(&hostile_project(), &["--format", "csv"]);
    let rows: Vec<_> = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(printed.as_bytes())
        .into_records()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        [&rows[0][0], &rows[1][0], &rows[2][0]],
        [&format!("'{HOSTILE}"), &format!("'{HOSTILE}"), "plain"]
    );
}

/// What `tests/probe.js` sees of `report.html`.
pub fn seen_in_chromium(project: &Project) -> Value {
    // The page forbids scripts, so a copy that allows them is examined.
    let probe = std::fs::read_to_string(repository("tests/probe.js")).unwrap();
    project.write(
        "copy.html",
        project.read("report.html").replace("Content-Security-Policy", "x")
            + &format!("<script>{probe}</script>"),
    );
    let mut chromium = project.program("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    chromium.args([
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
        &format!("--user-data-dir={}", project.path("profile").display()),
    ]);
    if std::os::unix::fs::MetadataExt::uid(&project.path("").metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    let dom = Run::from(chromium.arg(project.path("copy.html")).output().unwrap()).expect(0, &[]).stdout;
    let hex = dom.rsplit("PROBE:").next().unwrap().split('<').next().unwrap();
    let bytes: Vec<u8> =
        (0..hex.len()).step_by(2).map(|i| u8::from_str_radix(&hex[i..i + 2], 16).unwrap()).collect();
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
#[ignore = "needs `chromium`"]
fn the_page_shows_everything_in_chromium_and_names_stay_text_in_chromium() {
    let project = hostile_project();
    report(&project, &["--out", "report.html"]);
    let seen = seen_in_chromium(&project);
    assert_eq!([&seen["table"][0][0], &seen["table"][1][0]], [HOSTILE; 2]);
    assert_eq!(seen["pictures"], json!([640]));
    assert_eq!([&seen["scripts"], &seen["fetched"], &seen["deadLinks"], &seen["overflow"]], [1, 0, 0, 0]);
    assert!(seen["charts"] == 4 && seen["sections"].as_array().unwrap().len() == 7, "{seen}");
}
