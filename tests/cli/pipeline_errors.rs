//! Bad pipelines and commands are refused before any work, at the place of the fault.

use crate::support::Project;

#[track_caller]
fn refused(changes: &str, args: &[&str], parts: &[&str]) -> String {
    let project = Project::new();
    project.extend(changes);
    let run = project.attempt(args).expect(2, parts);
    assert!(run.stdout.is_empty() && project.cached("entries").is_empty());
    run.stderr
}

#[test]
fn a_misspelt_key_is_refused() {
    assert_eq!(
        refused("[stages.penalty]\nalpha_pox = 0.9", &[], &[]),
        "error: unknown setting `alpha_pox` in stage `penalty`\n --> p.toml:3:1\n  |\n3 | alpha_pox = 0.9\n  | ^^^^^^^^^^^^^^^\nhint: did you mean `alpha_prox`?\n"
    );
    refused("[stages.penalty]\nK = 5", &[], &["p.toml:3:1", "did you mean `k`?"]);
    refused("sede = 1", &[], &["p.toml:2:1", "did you mean `seed`?"]);
    refused("[stages.modle]", &[], &["p.toml:2:9", "did you mean `model`?"]);
}

#[test]
fn a_setting_in_the_wrong_place_is_refused() {
    refused("[stages.policy]\nk = 5", &[], &["`k` is a setting of `penalty`"]);
    refused("[stages.eval]\nenv = 'hopper'", &[], &["`env` is a top-level setting"]);
    refused("[policy]\nlambda = 2", &[], &["is written `[stages.policy]`"]);
}

#[test]
fn a_wrong_type_or_a_value_out_of_range_is_refused() {
    for (line, message) in [
        ("k = 'ten'", "must be a whole number from 1 to 10000, not `\"ten\"`"),
        ("k = 2.5", "not `2.5`"),
        ("k = 0", "not `0`"),
        ("k = -1", "not `-1`"),
        ("alpha_prox = 1.5", "must be a number from 0 to 1, not `1.5`"),
        ("alpha_prox = nan", "must be a number"),
        ("scaling = 'Local'", "did you mean `local`?"),
    ] {
        refused(&format!("[stages.penalty]\n{line}"), &[], &["p.toml:3:1", message, "hint:"]);
    }
    refused("[stages.policy]\nhidden = [64, 0]", &[], &["a list of whole numbers from 1"]);
    refused("[stages.dataset]\ncollect = [{ policy = 'random', step = 5 }]", &[], &["unknown field `step`"]);
    refused("seed = = 1", &[], &["invalid TOML", "p.toml:2:"]);
}

#[test]
fn a_cycle_is_refused() {
    refused(
        "[stages.model]\nneeds = ['penalty']",
        &[],
        &["cycle", "p.toml:3:1", "remove `penalty` from the `needs` of `model`"],
    );
    let project = Project::new();
    project.write("tiny.toml", "extends = 'p.toml'");
    project.attempt(&[]).expect(2, &["extends itself", "tiny.toml:1:1"]);
}

#[test]
fn a_missing_upstream_stage_is_refused() {
    refused("[stages.index]\nneeds = ['embedd']", &[], &["p.toml:3:1", "did you mean `embed`?"]);
    refused(
        "[stages.embed]\nenabled = false",
        &[],
        &["stage `index` needs an input of kind `embed`, and no stage makes one", "hint: add"],
    );
}

#[test]
fn an_ambiguous_or_mixed_input_is_refused() {
    let second = "[stages.other]\nkind = 'model'\n";
    refused(
        &format!("{second}[stages.embed]\nneeds = []"),
        &[],
        &["could read `model` or `other`", "name one of them in `needs`"],
    );
    refused(
        &format!("{second}[stages.embed]\nneeds = ['other']"),
        &[],
        &["stage `penalty` would mix results of"],
    );
}

#[test]
fn bad_flags_are_refused() {
    refused("", &["--set", "penalty.k=0"], &["--> --set", "| penalty.k=0"]);
    refused("", &["--set", "penalti.k=1"], &["there is no stage `penalti`", "did you mean `penalty`?"]);
    refused("", &["--set", "penalty.k"], &["needs a key and a value"]);
    refused("", &["--until", "polcy"], &["did you mean `policy`?"]);
    refused("", &["-f", "modell"], &["did you mean `model`?"]);
    #[cfg(not(feature = "tch"))]
    refused("", &["--device", "cuda"], &["this build has no libtorch", "--features tch"]);
}

#[test]
fn data_and_environments_that_are_not_there_are_refused() {
    refused("env = 'Pendulum-v1'", &[], &["p.toml:2:1", "write `gym:Pendulum-v1`"]);
    refused("env = false", &[], &["collecting needs a simulator"]);
    refused("[stages.dataset]\nsource = 'absent.h5'", &[], &["p.toml:3:1", "there is no file", "absent.h5"]);
    refused(
        "[stages.dataset]\ncollect = [{ policy = 'walker-medium', steps = 5 }]",
        &[],
        &["`walker2d-medium`"],
    );
    refused(
        "[stages.dataset]\ncollect = [{ policy = 'walker2d-medium', steps = 5 }]",
        &[],
        &["size 17", "size 2"],
    );
    Project::new().gelato(&["run", "absent.toml"]).expect(2, &["absent.toml", "gelato init"]);
}
