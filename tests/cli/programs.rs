//! Users' own programs as stages and as penalties, and policy files from elsewhere.

use crate::auto::tiny_auto;
use crate::data::{TRAIN, policy};
use crate::python::PYTHON;
use crate::support::{Project, Run, assert_has, wait_until};
use gelato_base::arrays::{ArraysWriter, Matrix};
use serde_json::{Value, json};

/// A project whose stage `mine` runs `script` in a shell, with the output folder as `$1`.
fn with_script(script: &str, more: &str) -> Project {
    let project = Project::new();
    project.write("mine.sh", script);
    project.extend(&format!("[stages.mine]\nkind = 'command'\ncommand = 'sh mine.sh {{output}} {{settings.n}}'\nsettings.n = 1\n{more}"));
    project
}

const MINE: &[&str] = &["--until", "mine"];

fn output(run: &Run, file: &str) -> String {
    std::fs::read_to_string(run.file("mine", file)).unwrap()
}

/// A policy for `detour` whose mean action is always `action`, within ±2.
pub fn constant_policy(action: [f32; 2]) -> Vec<u8> {
    let mut out = ArraysWriter::default();
    out.copy("layers.0.weight", &[2, 2], &[0.0f32; 4]);
    out.copy("layers.0.bias", &[2], &action.map(|x| (x / 2.0).atanh()));
    out.copy("action_low", &[2], &[-2.0f32; 2]);
    out.copy("action_high", &[2], &[2.0f32; 2]);
    out.into_bytes().unwrap()
}

#[test]
fn a_program_gets_its_inputs_and_settings_and_its_files_and_metrics_are_stored() {
    let script = r#"mkdir -p "$1/a b/c"; cp "$GELATO_JOB" "$1/a b/c/job.json"; ln -s "$PWD/mine.sh" "$1/link"
        echo '{"loss": 0.25, "n": '$2', "lost": NaN}' > "$1/metrics.json"; echo hello"#;
    let project = with_script(script, "needs = ['model', 'dataset']\nsettings.words = ['a']");
    let run = project.run(&[MINE, &["--set", "seed=7"]].concat()).expect(0, &["[mine] hello"]);
    let job: Value = serde_json::from_str(&output(&run, "a b/c/job.json")).unwrap();
    assert_eq!([&job["settings"], &job["seed"]], [&json!({"n": 1, "words": ["a"]}), &json!(7)]);
    assert_eq!(job["inputs"]["model"]["folder"], run.stage("model")["path"]);
    assert_eq!(job["inputs"]["dataset"]["metrics"]["steps"], 2000);
    assert_eq!(run.stage("mine")["metrics"], json!({"loss": 0.25, "n": 1, "lost": null}));
    assert!(!run.file("mine", "metrics.json").exists() && !run.file("mine", "link").is_symlink());
    assert!(project.cached("work").is_empty());

    // A file at any depth is under the entry's hash.
    std::fs::write(run.file("mine", "a b/c/job.json"), "").unwrap();
    assert_has(&project.gelato(&["cache", "verify"]).expect(1, &[]).stdout, &["job.json` is damaged"]);
}

#[test]
fn the_key_covers_the_command_its_files_its_settings_and_its_inputs_and_not_its_place() {
    let project = with_script("echo $2 > $1/n", "needs = ['dataset']\nsources = ['lib', '*.cfg']");
    ["lib/deep/a.py", "b.cfg"].iter().for_each(|file| project.write(file, "1"));
    project.run(MINE);
    let reason = |args: &[&str]| project.status(&[MINE, args].concat()).text("mine", "reason");
    ["notes.txt", "lib/__pycache__/a.pyc", "lib/.a.swp"].iter().for_each(|file| project.write(file, "1"));
    assert_eq!(reason(&[]), "");
    assert_eq!(reason(&["--set", "mine.settings.n=2"]), r#"settings: {"n":1} -> {"n":2}"#);
    assert_eq!(reason(&["--set", "mine.command=sh -e mine.sh {output}"]), "command changed");
    assert_eq!(reason(&["--set", "dataset.seed=1"]), "waits for `dataset`");
    for (file, changed) in [("lib/deep/a.py", "sources"), ("c.cfg", "sources"), ("mine.sh", "command")] {
        project.write(file, "true");
        assert_eq!(project.run(MINE).text("mine", "reason"), format!("{changed} changed"));
    }
    let elsewhere = Project::new();
    std::fs::rename(project.path(""), elsewhere.path("mo[v]ed")).unwrap();
    let run =
        elsewhere.gelato(&["run", "mo[v]ed/p.toml", "--json", "--cache-dir=mo[v]ed/.gelato", "--until=mine"]);
    assert_eq!(run.expect(0, &[]).those("cached"), ["dataset", "mine"]);
}

#[test]
fn a_programs_settings_are_swept_and_its_metrics_reported() {
    let project = with_script(
        r#"echo "{\"square\": $(($2 * $2))}" > $1/metrics.json"#,
        "[sweep]\n'mine.settings.n' = [3, 4]",
    );
    project.run(MINE);
    let table = project
        .gelato(&["report", "p.toml", "--metric", "mine.square", "--format", "csv"])
        .expect(0, &[])
        .stdout;
    let rows: Vec<&str> = table.lines().collect();
    assert!(
        rows.len() == 3 && rows[1].starts_with("3,") && rows[1].contains(",9") && rows[2].contains(",16"),
        "{table}"
    );
}

#[test]
fn a_fault_of_a_program_is_named_with_what_it_printed_and_nothing_is_stored() {
    for (script, more, code, parts) in [
        (
            "echo the pump is on fire >&2; touch $1/half; exit 3",
            "",
            1,
            &["exit status: 3", "the pump is on fire"][..],
        ),
        ("echo [ > $1/metrics.json", "", 1, &["`metrics.json` is not a JSON object"]),
        ("mkfifo $1/pipe", "", 1, &["`pipe`, which cannot be stored"]),
        ("", "makes = 'policy'", 1, &["wrote no `policy.safetensors`"]),
        ("echo x > $1/policy.safetensors", "makes = 'policy'", 1, &["it is no policy file"]),
        ("echo changed >> mine.sh; exit", "", 1, &["command changed while the stage ran"]),
        ("", "makes = 'polcy'", 2, &["did you mean `policy`?"]),
        ("", "sources = 'absent.py'", 2, &["there is no file `absent.py`", "p.toml:6"]),
        ("", "needs = ['modle']", 2, &["did you mean `model`?"]),
    ] {
        let project = with_script(script, more);
        project.attempt(MINE).expect(code, parts);
        assert!(project.cached("work").is_empty(), "{script}");
    }
    for (command, code, message) in [
        ("no-such-program", 1, "cannot start `no-such-program`"),
        ("echo {inputs.model}", 1, "the command has `{inputs.model}`"),
        ("echo 'open", 2, "must be a command line"),
        ("[]", 2, "must be a command line"),
    ] {
        with_script("", "")
            .attempt(&[MINE, &["--set", &format!("mine.command={command}")]].concat())
            .expect(code, &[message]);
    }
}

#[test]
fn a_stopped_program_ends_with_all_that_it_started_and_finds_its_checkpoint_again() {
    let project = with_script(
        r#"[ -e "$2/saved" ] && exec cp "$2/saved" "$1"
        trap 'echo half > "$2/saved"; exit 1' TERM
        sleep 600 & echo $! > child; wait"#,
        "",
    );
    let args = [MINE, &["--set", "mine.command=sh mine.sh {output} {checkpoints}"]].concat();
    let running = project.start(&args);
    wait_until("the program has started", || {
        std::fs::read_to_string(project.path("child")).is_ok_and(|id| id.ends_with('\n'))
    });
    project.program("kill").args(["-INT", &running.id().to_string()]).status().unwrap();
    Run::from(running.wait_with_output().unwrap()).expect(130, &["the same command resumes"]);
    let state = format!("/proc/{}/stat", project.read("child").trim());
    wait_until("its child has ended", || {
        std::fs::read_to_string(&state).is_ok_and(|state| state.contains(") Z"))
            || !std::path::Path::new(&state).exists()
    });
    assert_eq!(output(&project.run(&args), "saved"), "half\n");
}

#[test]
fn a_program_that_makes_a_dataset_feeds_the_whole_pipeline_as_its_file_would() {
    let rows = (0..400).map(|i| format!("{},{}\n", f64::from(i % 17) / 4.0, f64::from(i % 7) / 10.0));
    let log = rows.fold("level,valve\n".to_owned(), |text, row| text + &row);
    let reading =
        "columns = { obs = ['level'], action = ['valve'] }\nreward = '-level'\nlimits = 'valve <= 0.5'\n";
    let [read, made] =
        ["source = 'log.csv'", "kind = 'command'\nmakes = 'dataset'\ncommand = 'cp log.csv {output}'"].map(
            |origin| {
                let project = tiny_auto(&format!("env = false\n[stages.dataset]\n{origin}\n{reading}"));
                project.write("sizes.toml", project.read("sizes.toml").replace("collect = ", "# "));
                project.write("log.csv", &log);
                (project.run(&[]), project)
            },
        );
    assert_eq!(read.0.outputs(), made.0.outputs());
    let (run, project) = made;
    assert_eq!(run.stage("dataset")["metrics"]["origin"], "made by `cp log.csv {output}`");
    assert_eq!(project.status(&["--set", "seed=1"]).text("dataset", "state"), "cached");
    project.gelato(&["export", "p.toml", "--candidate", "clone"]).expect(0, &[]);
    assert_has(&project.read("export/policy.json"), &["\"level\""]);
    assert_eq!(project.gelato(&["score", "p.toml", "log.csv"]).expect(0, &[]).stdout.lines().count(), 401);
    project.attempt(&["--set", "dataset.command=['true']"]).expect(1, &["the program wrote no data"]);
}

#[test]
fn a_policy_from_a_program_or_a_file_is_judged_scored_and_exported_beside_the_others() {
    let project = tiny_auto(
        "[stages.made]\nkind = 'command'\nmakes = 'policy'\ncandidate_of = 'policy'\ncommand = 'cp theirs {output}/policy.safetensors'\n\
         [stages.file]\nkind = 'import'\nfile = 'theirs'\ncandidate_of = 'policy'\n\
         [stages.dataset]\nhistory = 1\nlimits = ['abs(action_0 - prev(action_0)) <= 0.01']\n[stages.eval]\nestimate = true",
    );
    project.write("theirs", constant_policy([0.5, -0.25]));
    let run = project.run(&[]);
    assert_eq!(run.text("made", "output"), run.text("file", "output"));
    let candidates = run.stage("eval")["metrics"]["candidates"].take();
    let of = |name: &str| candidates.as_array().unwrap().iter().find(|own| own["name"] == name).unwrap();
    assert!(
        ["judged_return", "mean_return", "estimated_return"].iter().all(|figure| of("file")[figure].is_f64())
    );
    // It jumps to its action on the first step, since no rate is built into it.
    assert_eq!([&of("file")["limits"][0]["built_in"], &of("bold")["limits"][0]["built_in"]], [false, true]);
    assert!(of("file")["limits"][0]["violation_rate"].as_f64().unwrap() > 0.0);

    project.gelato(&["export", "p.toml", "--candidate", "made"]).expect(0, &[]);
    let about: Value = serde_json::from_str(&project.read("export/policy.json")).unwrap();
    assert_eq!(about["limits"][0]["built_in"], false);
    project.write("rows.json", json!([vec![0.3; 7]]).to_string());
    let printed =
        PYTHON.script("tests/python/run_export.py", &[&project.path("export"), &project.path("rows.json")]);
    let [[x, y]]: [[f32; 2]; 1] = serde_json::from_str(&printed).unwrap();
    assert!((x - 0.5).abs() < 1e-5 && (y + 0.25).abs() < 1e-5);
}

#[test]
fn an_exported_policy_scores_as_it_did_when_it_is_imported_with_no_data() {
    let project = Project::new();
    let trained = project.run(&[]);
    project.gelato(&["export", "p.toml"]).expect(0, &[]);
    project.write(
        "p.toml",
        "env = 'detour'\n[stages.import]\nfile = 'export/policy.safetensors'\n[stages.eval]\nepisodes = 3",
    );
    assert_eq!(project.run(&[]).metric("eval", "mean_return"), trained.metric("eval", "mean_return"));
    project.attempt(&["--set", "import.file=absent"]).expect(2, &["there is no file"]);

    let narrow = crate::fixture::Table::walk(3, 10).project();
    narrow.write("theirs", constant_policy([0.0; 2]));
    narrow.write("p.toml", narrow.read("p.toml") + "[stages.import]\nfile = 'theirs'");
    narrow.attempt(&["--until", "import"]).expect(1, &["has 2 outputs, and the dataset's actions need 1"]);
}

/// Speaks the protocol with nothing but Python's own library. It charges for the first action's gap from a target.
const PENALTY: &str = r#"
import json, os, struct, sys
target = json.load(open(os.environ["GELATO_JOB"]))["settings"].get("target", 0)
print("warming up\ngelato: ready", flush=True)
while header := sys.stdin.buffer.read(4):
    rows = struct.unpack("<I", header)[0]
    actions = struct.unpack(f"<{6 * rows}f", sys.stdin.buffer.read(24 * rows))[2 * rows : 4 * rows : 2]
    os.write(1, struct.pack(f"<{rows}f", *(20 * abs(action - float(target)) for action in actions)))
"#;

#[test]
fn sac_follows_a_users_own_penalty_and_false_is_gelatos() {
    let project = Project::new();
    project.write("penalty.py", PENALTY);
    let own = |target: &str| {
        format!("--set=policy.own_penalty={{ command = 'python3 penalty.py', settings.target = {target} }}")
    };
    let training = [
        "steps=1600",
        "lambda=0.1",
        "learning_rate=0.005",
        "imitation=0",
        "real_ratio=0",
        "clip_values=false",
        "discount=0.1",
        "rollout_every=100",
    ]
    .map(|own| format!("--set=policy.{own}"));
    for target in [-0.6, 0.4] {
        let given = own(&target.to_string());
        let run = project
            .run(&[TRAIN, &training.each_ref().map(String::as_str), &[&given]].concat())
            .expect(0, &["[policy] warming up"]);
        let action = policy(&run).actions(&Matrix::new(vec![-0.5, 0.0], 2), None).row(0)[0];
        assert!((action - target).abs() < 0.15, "{action} is not {target}");
    }
    project.run(TRAIN);
    assert_eq!(project.status(&["--set=policy.own_penalty=false"]).text("policy", "state"), "cached");
    project.attempt(&[&own("'far'")]).expect(1, &["before it gave the penalties", "ValueError"]);
    project.attempt(&[&own("'nan'")]).expect(1, &["a penalty that is not a number"]);
    project.attempt(&["--set=policy.own_penalty={ comand = 'x' }"]).expect(2, &["unknown field `comand`"]);

    let short = ["--set=policy.own_penalty=python3 penalty.py"];
    project.run(&short);
    project.write("penalty.py", PENALTY.replace("20 *", "2 *"));
    assert_eq!(project.status(&short).text("policy", "reason"), "own_penalty changed");
}
