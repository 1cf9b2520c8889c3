//! Tables and figures for a paper.

use crate::auto::tiny_auto;
use crate::reports::report;
use crate::support::{Project, assert_has};
use serde_json::{Value, json};

fn cells(project: &Project, flags: &[&str]) -> Vec<Value> {
    let mut document: Value = serde_json::from_str(&report(project, &[flags, &["--json"]].concat())).unwrap();
    serde_json::from_value(document["cells"].take()).unwrap()
}

/// A sweep of a program that returns its `gain` with a small `fit_error`, and logs a curve that rises to it.
fn gains(report: &str) -> Project {
    let project = Project::new();
    let metrics = r#"{\"mean_return\": $1.0, \"fit_error\": 0.00$1}"#;
    let curve = r#"printf "score 0 0\nscore 10 $1\n" >> $GELATO_CURVES"#;
    project.write("mine.sh", format!("echo \"{metrics}\" > $GELATO_OUTPUT/metrics.json\n{curve}"));
    let stage = "[stages.mine]\nkind = 'command'\ncommand = 'sh mine.sh {settings.gain}'";
    let sweep = "[sweep.method]\nsmall.mine.settings.gain = 2\n'$big$'.mine.settings.gain = 900";
    project.write("p.toml", format!("{stage}\n{sweep}\n[report]\n{report}"));
    project.run(&[]);
    project
}

#[test]
fn several_metrics_of_several_stages_are_columns() {
    let project = Project::new();
    project.extend("[sweep]\n'penalty.k' = [5, 20]");
    project.run(&[]);
    let run = project.run(&["--set=penalty.k=20"]);
    let flags = ["--metric", "mean_return,model.one_step_error"];
    let all = cells(&project, &flags);
    assert_eq!((all.len(), &all[3]["settings"]), (4, &json!({"penalty.k": 20})));
    assert_eq!([&all[1]["metric"], &all[3]["metric"]], ["mean_return", "model.one_step_error"]);
    let expected = [run.metric("eval", "mean_return"), run.metric("model", "one_step_error")];
    assert_eq!([&all[1]["mean"], &all[3]["mean"]], expected);

    let text = report(&project, &flags);
    let header = Vec::from_iter(text.lines().next().unwrap().split_whitespace());
    assert_eq!(header, ["penalty.k", "mean_return", "model.one_step_error"]);
    let csv = report(&project, &[&flags[..], &["--format=csv"]].concat());
    assert_has(&csv, &["penalty.k,metric,seeds", "\n20,model.one_step_error,1,"]);
    assert!(!report(&project, &[&flags[..], &["--format=html"]].concat()).contains('\0'));
    for (flags, message) in [
        (&["--metric=mean_return,modle.x"][..], "did you mean `model`?"),
        (&["--metric=mean_return,mean_lenght"], "did you mean `mean_length`?"),
        (&["--metric=mean_return,mean_length", "--curves"], "one metric"),
        (&["--rows=candidate"], "no finished result has candidates"),
    ] {
        project.gelato(&[&["report", "p.toml"], flags].concat()).expect(2, &[message]);
    }
}

#[test]
fn candidates_are_rows_with_their_own_figures_and_verdicts() {
    let project = tiny_auto("");
    let candidates = project.run(&[]).stage("eval")["metrics"]["candidates"].as_array().unwrap().clone();
    let all = cells(&project, &["--rows=candidate", "--metric=judged_return,mean_return"]);
    let (judged, simulated) = all.split_at(candidates.len());
    for ((own, judged), simulated) in candidates.iter().zip(judged).zip(simulated) {
        assert_eq!(judged["settings"], json!({"candidate": own["name"]}));
        assert_eq!([&judged["mean"], &judged["verdict"]], [&own["judged_return"], &own["verdict"]]);
        assert_eq!(simulated["mean"], own["mean_return"]);
    }
    assert_eq!(simulated.len(), 7);
}

#[test]
fn each_metric_has_its_own_precision_and_best_and_only_labels_that_ask_have_mathematics() {
    let labels = r"labels = { small = '$\alpha_{\mathrm{prox}} < 1$ & 5% $', fit_error = '$|e|$' }";
    let table =
        |project: &Project, format| report(project, &["--metric=mean_return,fit_error", "--format", format]);
    let project = gains(&format!("math = true\n{labels}"));
    let latex = [
        r"method & mean\_return & $|e|$ \\",
        r"$\alpha_{\mathrm{prox}} < 1$ \& 5\% \$ & 2.0 (1) & \textbf{0.00200 (1)} \\",
        r"\$big\$ & \textbf{900.0 (1)} & 0.00900 (1) \\",
    ];
    assert_has(&table(&project, "latex"), &latex);
    assert_has(&table(&project, "markdown"), &[r"$\vert{}e\vert{}$", r"\lt{} 1$ &amp; 5% \$", r"\$big\$"]);
    assert_has(&table(&project, "text"), &["α_prox < 1 & 5% $", "$big$"]);
    for format in ["latex", "markdown", "text", "html"] {
        assert!(!table(&project, format).contains('\u{1}'));
    }
    assert_has(&table(&gains(labels), "latex"), &[r"\$\textbackslash{}alpha\_"]);
}

#[test]
fn panels_share_an_axis_where_they_are_asked_to() {
    let project = gains("columns = ['method']");
    let ticks_at_800 = |flags: &[&str]| {
        let svg = report(&project, &[&["--curves", "--metric=mine.score"], flags].concat());
        svg.lines().filter(|line| line.trim() == "800").count()
    };
    assert_eq!([&[][..], &["--share-axis=x"], &["--share-axis=x,y"]].map(ticks_at_800), [1, 1, 2]);
}
