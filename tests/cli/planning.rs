//! What a plan says before anything runs.

use crate::support::{Project, assert_has};
use serde_json::json;

#[test]
fn every_setting_is_shown_with_the_place_that_it_came_from() {
    let project = Project::new();
    project.extend("seed = 3\n[stages.policy]\nlambda = 2");
    let settings =
        project.status(&["--settings", "--set", "policy.horizon=9"]).stage("policy")["settings"].take();
    let of = |name: &str| {
        let setting = settings.as_array().unwrap().iter().find(|setting| setting["name"] == name)?;
        Some(json!([setting["value"], setting["from"]]))
    };
    assert_eq!(of("lambda"), Some(json!([2.0, "p.toml:4"])));
    assert_eq!(of("seed"), Some(json!([3, "p.toml:2"])));
    assert_eq!(of("steps"), Some(json!([60, project.path("tiny.toml:21")])));
    assert_eq!(of("horizon"), Some(json!([9, "--set"])));
    assert_eq!(of("tau"), Some(json!([0.02, "default"])));
    assert_eq!(of("population"), None);
}

#[test]
fn a_plan_gives_the_steps_and_warns_of_hours() {
    let project = Project::new();
    project.write("p.toml", "extends = ['demo', 'mopo']");
    let policy = project.status(&[]).stage("policy");
    assert_eq!(policy["steps"], 3_000_000);
    assert!(policy["estimated_seconds"].as_f64().unwrap() > 3600.0);
    assert_has(&project.gelato(&["run", "p.toml", "-n"]).stdout, &["3000000 steps", "h of one core"]);
}

#[test]
fn a_new_value_of_a_sweep_is_explained_by_the_one_that_it_replaced() {
    let project = Project::new();
    project.extend("[sweep]\n'penalty.k' = [5, 20]");
    project.run(&["--until", "penalty"]);
    project.extend("[sweep]\n'penalty.k' = [10, 20]");
    assert_eq!(project.status(&[]).text("penalty", "reason"), "k: 5 -> 10");
}
