//! `gelato runs`.

use crate::support::{Project, Run, assert_has};
use serde_json::{Value, json};

fn runs(project: &Project, flags: &[&str]) -> Vec<Value> {
    let printed = project.gelato(&[&["runs", "--json"], flags].concat()).expect(0, &[]).stdout;
    serde_json::from_str::<Value>(&printed).unwrap()["runs"].as_array().unwrap().clone()
}

fn ids(project: &Project) -> Vec<String> {
    runs(project, &["p.toml"]).iter().map(|run| run["id"].as_str().unwrap().to_owned()).collect()
}

/// Runs the TOML of a run, from another folder than its own file's.
fn repeat(project: &Project, run: &[&str]) -> Run {
    let toml = project.gelato(&[&["runs", "toml"], run].concat()).expect(0, &[]);
    assert_eq!(toml.stderr, "");
    project.write("elsewhere/again.toml", toml.stdout);
    project.gelato(&["run", "elsewhere/again.toml", "--json"]).expect(0, &[])
}

#[test]
fn ten_edits_are_one_table_and_any_of_them_is_repeated_with_no_training() {
    let project = Project::new();
    assert_has(&project.gelato(&["runs", "p.toml"]).expect(0, &[]).stdout, &["no run has finished"]);
    let edits = [0.1, 0.3, 0.5, 0.7, 0.9].map(|alpha| [5, 20].map(|k| (alpha, k))).concat();
    let made = Vec::from_iter(edits.iter().map(|(alpha, k)| {
        let k = if *k == 20 { String::new() } else { format!("k = {k}") };
        project.extend(&format!("[stages.penalty]\nalpha_prox = {alpha}\n{k}"));
        project.run(&[])
    }));
    // Neither a run that is repeated nor one that stops short is another run.
    project.run(&[]);
    project.run(&["--until=penalty", "--set=penalty.k=7"]);
    for file in ["p.toml", "tiny.toml"] {
        std::fs::remove_file(project.path(file)).unwrap();
    }

    let listed = runs(&project, &["p.toml"]);
    assert_eq!(listed.len(), 10);
    for ((run, (alpha, k)), made) in listed.iter().zip(&edits).zip(&made) {
        assert_eq!(run["settings"], json!({"penalty.alpha_prox": alpha, "penalty.k": k}));
        assert_eq!(run["metrics"]["mean_return"], made.metric("eval", "mean_return"));
        let again = repeat(&project, &[run["id"].as_str().unwrap()]);
        assert_eq!((again.those("cached").len(), again.outputs()), (8, made.outputs()));
    }
    let table = project.gelato(&["runs", "p.toml"]).expect(0, &[]).stdout;
    assert_eq!(table.lines().count(), 11);
    assert_has(table.lines().next().unwrap(), &["date", "penalty.alpha_prox", "penalty.k", "mean_return"]);
    assert_eq!(runs(&project, &[]).len(), 20);
    let scales = runs(&project, &["p.toml", "--metric", "penalty.scale"]);
    assert_eq!(scales[3]["metrics"], json!({"penalty.scale": made[3].metric("penalty", "scale")}));

    let ids = ids(&project);
    let compared = project.gelato(&["runs", "compare", &ids[0], &ids[1][..6]]).expect(0, &[]).stdout;
    assert_has(&compared, &["penalty.k", "penalty.scale"]);
    assert!(!compared.contains("alpha_prox") && !compared.contains("model."), "{compared}");
    let report = project.gelato(&["report", "--json", "--run", &ids[0], "--run", &ids[2]]).expect(0, &[]);
    let cells = &serde_json::from_str::<Value>(&report.stdout).unwrap()["cells"];
    assert_eq!(cells[1]["settings"], json!({"penalty.alpha_prox": 0.3}));
    assert_eq!(cells[1]["mean"], made[2].metric("eval", "mean_return"));
}

#[test]
fn garbage_collection_keeps_a_named_run_and_only_the_scores_of_the_others() {
    let project = Project::new();
    project.extend("[sweep]\nseed = [0, 1]");
    project.run(&[]);
    let (before, ids) = (runs(&project, &[]), ids(&project));
    assert_eq!(before[1]["settings"], json!({"seed": 1}));
    project.gelato(&["runs", "name", &ids[0], "paper"]).expect(0, &[]);
    project.gelato(&["runs", "name", &ids[1], "paper"]).expect(2, &["already stands for"]);
    project.gelato(&["runs", "name", &ids[1], "../up"]).expect(2, &["cannot be called"]);
    project.gelato(&["runs", "toml", "papre"]).expect(2, &["there is no run `papre`"]);
    project.gelato(&["runs", "--metric", "mean_retrun"]).expect(2, &["did you mean `mean_return`?"]);
    project.gelato(&["runs", "q.toml"]).expect(2, &["no pipeline `q.toml`"]);

    project.gelato(&["cache", "gc", "--max-size", "0"]).expect(0, &[]);
    assert_eq!(repeat(&project, &["paper"]).those("cached").len(), 8);
    assert_eq!(runs(&project, &["p.toml"])[1], before[1]);
    project.gelato(&["runs", "toml", &ids[1]]).expect(0, &["`model` is no longer in the cache"]);

    project.write(&format!(".gelato/runs/{}.json", ids[0]), "{");
    project.gelato(&["runs"]).expect(0, &["a run is left out", "is damaged"]);
    project.gelato(&["cache", "gc", "--max-size", "0"]).expect(1, &["what the run `paper` needs"]);
    assert_eq!(project.cached("entries").len(), 8);
    project.gelato(&["runs", "unname", "paper"]).expect(0, &[]);
    project.gelato(&["cache", "gc", "--max-size", "0"]).expect(0, &[]);
    assert!(project.cached("entries").is_empty());
}

#[test]
fn a_record_has_no_secret_and_no_folder_and_a_report_outlives_an_edit_of_the_files() {
    let project = Project::new();
    let rows = (0..40).map(|row| format!("{},{},1\n", f64::from(row).sin(), f64::from(row).cos()));
    project.write("data/log.csv", "obs_0,action,reward\n".to_owned() + &String::from_iter(rows));
    let script = |score: f64| format!("echo '{{\"score\": {score}}}' > $GELATO_OUTPUT/metrics.json");
    let pipeline = |token: &str| {
        format!(
            "[stages.dataset]\nsource = 'data/log.csv'\nmirror = 'file://me:{token}@/nowhere'\n\
             [stages.mine]\nkind = 'command'\nneeds = ['dataset']\ncommand = 'sh mine.sh {token}'\nsettings.key = 'hunter1'"
        )
    };
    project.write("mine.sh", script(1.5));
    project.write("p.toml", pipeline("hunter2"));
    project.run(&[]);
    let first = &ids(&project)[0];
    let record = project.read(&format!(".gelato/runs/{first}.json"));
    assert!(!record.contains("hunter") && !record.contains(project.path("").to_str().unwrap()), "{record}");
    assert_eq!(repeat(&project, &[first]).those("cached").len(), 2);

    project.write("p.toml", pipeline("hunter3"));
    project.gelato(&["runs", "toml", first]).expect(2, &["`mine.command` could hold a secret"]);
    assert_eq!(
        repeat(&project, &[first, "--set", "mine.command=sh mine.sh hunter2"]).those("cached").len(),
        2
    );

    project.write("p.toml", pipeline("hunter2"));
    project.write("mine.sh", script(2.5));
    project.run(&[]);
    let listed = runs(&project, &["p.toml"]);
    assert_eq!(Vec::from_iter(listed[0]["settings"].as_object().unwrap().keys()), ["mine.files"]);
    assert_eq!([&listed[0]["metrics"]["score"], &listed[1]["metrics"]["score"]], [1.5, 2.5]);
    project.gelato(&["runs", "toml", first]).expect(0, &["`mine` may give another result"]);
    let both = project.gelato(&["report", "--run", first, "--run", &ids(&project)[1]]).expect(0, &[]).stdout;
    assert_has(&both, &["mine.files", "1  1.50", "1  2.50"]);
}
