//! Stages that read several inputs, and names in `needs` that a stage cannot use.

use crate::support::Project;

const CLONES: &str = "[stages.a]\nkind = 'policy'\nalgorithm = 'bc'\nsteps = 5\n\
                      [stages.b]\nkind = 'policy'\nalgorithm = 'bc'\nsteps = 200\n";

#[test]
fn an_eval_scores_several_policies_on_the_same_episodes() {
    let project = Project::new();
    project
        .extend(&format!("{CLONES}[stages.eval]\nneeds = {{ policy = 'policy', candidates = ['b', 'a'] }}"));
    let together = project.run(&[]).stage("eval")["metrics"]["candidates"].take();
    for (place, name) in ["b", "a"].into_iter().enumerate() {
        let alone = project.run(&["--set", &format!("eval.needs=['{name}']")]);
        assert_eq!(together[place]["name"], name);
        assert_eq!(together[place]["mean_return"], alone.metric("eval", "mean_return"));
        assert_eq!(together[place]["path"], alone.stage(name)["path"]);
    }
}

#[test]
fn an_eval_that_needs_a_dataset_never_scores_a_policy_in_silence() {
    let project = Project::new();
    project.extend("[stages.eval]\nneeds = ['dataset']");
    project
        .status(&[])
        .expect(0, &["warning: stage `eval` cannot use `dataset`", "so it reads `policy`", "p.toml:3"]);
    project.extend(
        "[stages.model]\nneeds = ['dataset']\n[stages.other]\nkind = 'dataset'\ncollect = [{ policy = 'random', steps = 99 }]\n\
         [stages.eval]\nneeds = ['other']",
    );
    project.attempt(&[]).expect(2, &["cannot use `other`", "`policy`, which comes from `dataset`"]);
}

#[test]
fn a_table_that_names_the_wrong_input_or_the_wrong_kind_is_refused() {
    let project = Project::new();
    for (needs, message) in [
        ("{ polcy = 'policy' }", "did you mean `policy`?"),
        ("{ policy = 'model' }", "takes a `policy`, and `model` makes a `model`"),
        ("{ policy = ['a', 'b'] }", "could read `a` or `b`"),
    ] {
        project.extend(&format!("{CLONES}[stages.eval]\nneeds = {needs}"));
        project.attempt(&[]).expect(2, &[message]);
    }
}
