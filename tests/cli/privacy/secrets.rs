//! No password and no absolute path is stored or pushed.

use super::{copy, holding, with_logs};
use gelato_stages::kinds::registry;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

#[test]
fn no_secret_and_no_folder_reaches_the_cache_or_the_remote_and_each_is_in_the_key() {
    let machine = with_logs("");
    let root = machine.path("").display().to_string();
    machine.write("lib/a.py", "");
    machine.write("theirs", crate::programs::constant_policy([0.0; 2]));
    machine.write("fetch.sh", "cp log.csv $1");
    machine.write(
        "p.toml",
        machine.read("p.toml")
            + &format!(
                "mirror = 'file://me:hunter2@/nowhere'\n\
                 [stages.model]\nneeds = ['dataset']\n\
                 [stages.fetched]\nkind = 'command'\nmakes = 'dataset'\nreward = '-level'\n\
                 columns = {{ obs = ['level'], action = ['valve'] }}\n\
                 command = 'sh fetch.sh {{output}} --token hunter2 {root}log.csv'\n\
                 [stages.mine]\nkind = 'command'\nsources = '{root}lib'\nsettings.login.key = 'hunter2'\n\
                 [stages.collected]\nkind = 'dataset'\ntask = 'detour'\ncollect = [{{ policy = 'theirs', steps = 50 }}]\n\
                 [sweep]\n'mine.command' = ['true --token=hunter2', ['true', '-p', 'hunter2']]"
            ),
    );
    let until = ["--until=model", "--until=fetched", "--until=mine", "--until=collected"];
    let run = machine.run(&until);
    assert_eq!(run.stage("fetched")["metrics"]["origin"], "made by `sh fetch.sh {output} …`");
    assert_eq!(copy(&machine, "push", &machine, &["--set=share_logs=true"]).0["copied"], 6);
    for text in ["hunter2", root.trim_end_matches('/')] {
        assert_eq!(holding(&machine, ".gelato", text) + &holding(&machine, "remote", text), "");
    }
    assert!(machine.gelato(&["status"]).stdout.contains("p.toml"));

    machine.write("p.toml", machine.read("p.toml").replace("hunter2", "hunter3"));
    assert_eq!(machine.status(&until).those("stale"), ["fetched", "mine", "mine"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_stored_form_of_a_programs_setting_hides_any_word_and_is_stable(secret in "[G-Z]{6}[ -~]{0,8}", place in 0..3usize) {
        let mut words = vec!["tool", "--flag"];
        words.insert(place, &secret);
        let command = json!({"words": words, "folder": "/home/me/plant"});
        for (name, value) in [
            ("own_penalty", json!({"command": command})),
            ("command", command),
            ("settings", json!({"deep": [{"key": secret}]})),
        ] {
            let field = registry().iter().flat_map(|kind| &kind.fields).find(|field| field.name == name).unwrap();
            let stored = field.stored(&value).unwrap();
            prop_assert!(!stored.to_string().contains(&secret[..6]) && !stored.to_string().contains("home"));
            prop_assert_eq!(field.stored(&stored), Some(stored));
        }
    }
}
