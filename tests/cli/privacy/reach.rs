//! A key covers what a program or a simulator reads, and a program's stray output fails its stage.

use super::project;
use crate::support::Project;
use gelato::Session;
use std::os::unix::fs::symlink;

/// Whether the last stage's key changes when a file is edited.
fn depends_on(project: &Project, file: &str) -> bool {
    let session = Session::new(project.path(".gelato"), None).unwrap();
    let key = || session.resolve(project.path("p.toml"), &[]).unwrap().fingerprints().unwrap().pop();
    let before = key();
    project.write(file, project.read(file) + "\n# edited");
    key() != before
}

#[test]
fn a_file_is_in_the_key_however_a_word_or_a_setting_names_it() {
    for (command, settings) in [
        ("tool --config=conf/a.yaml", ""),
        ("tool -cconf/a.yaml", ""),
        ("tool @conf/a.yaml", ""),
        ("tool --files=x,conf/a.yaml", ""),
        ("tool {settings.file}", "file = 'conf/a.yaml'"),
        ("tool conf/{settings.site}.yaml", "site = 'a'"),
        ("tool", "deep.files = ['conf/a.yaml']"),
        ("tool conf", ""),
        ("tool --from=conf/a.*", ""),
        ("tool ROOT/conf/a.yaml", ""),
        ("sh -c \"cat conf/a.yaml > other.yaml\"", ""),
        ("./link", ""),
    ] {
        let project = project("", &[("conf/a.yaml", ""), ("other.yaml", "")]);
        symlink("conf/a.yaml", project.path("link")).unwrap();
        let command = command.replace("ROOT/", &project.path("").to_string_lossy());
        project
            .write("p.toml", format!("[stages.command]\ncommand = '{command}'\nsettings = {{ {settings} }}"));
        assert!(depends_on(&project, "conf/a.yaml"), "{command}");
        assert!(!depends_on(&project, "other.yaml"), "{command}");
    }
}

#[test]
fn the_code_that_a_script_loads_is_in_the_key_and_its_neighbours_are_not() {
    for (command, text, helper) in [
        ("python main.py", "import os, helper as h", "helper.py"),
        ("python main.py", "def f():\n    from helper import (\n        unused,\n    )", "helper.py"),
        ("python main.py", "import os, \\\n    helper", "helper.py"),
        ("python main.py", "from helper import unused  # import unused", "helper.py"),
        ("python main.py", "import first", "second.py"),
        ("python main.py", "from lib.nets import mlp", "lib/deep/layers.py"),
        ("python main.py", "importlib.import_module(f'lib.{name}')", "lib/nets.py"),
        (
            "python main.py",
            "sys.path.insert(0, str(Path(__file__).parent / 'lib'))\nimport nets",
            "lib/nets.py",
        ),
        ("python main.py", "subprocess.run(['sh', 'tools/run.sh'])", "tools/common.sh"),
        ("python tools/train.py", "", "tools/beside.py"),
        ("python -m lib.nets", "", "lib/nets.py"),
        ("python -c \"import helper\"", "", "helper.py"),
        ("sh tools/run.sh", "", "second.py"),
    ] {
        let files = [
            ("main.py", text),
            ("first.py", "import second, first"),
            ("tools/train.py", "import beside"),
            ("tools/run.sh", ". \"$(dirname \"$0\")/common.sh\"\npython first.py > unused.py"),
            ("tools/common.sh", ""),
            ("unused.py", ""),
            (helper, ""),
        ];
        let project = project(&format!("[stages.command]\ncommand = '{command}'"), &files);
        assert!(depends_on(&project, helper), "{command}: {text}");
        assert!(!depends_on(&project, "unused.py"), "{command}: {text}");
    }
}

#[test]
fn a_penalty_and_a_simulator_have_their_helpers_in_the_key() {
    let project = Project::new();
    project.extend("[stages.policy]\nown_penalty = 'python3 mine.py'");
    ["mine.py", "helper.py"].iter().for_each(|file| project.write(file, "import helper"));
    assert!(depends_on(&project, "helper.py"));

    project
        .extend("env = 'gym:plant:Tank-v0'\n[stages.dataset]\ncollect = [{ policy = 'random', steps = 9 }]");
    project.write("plant.py", "register('Tank-v0', entry_point='tank:Tank')");
    project.write("tank.py", "import helper");
    let key_after = |edited: &str| {
        project.write(edited, "# edited");
        project.status(&[]).text("dataset", "key")
    };
    let first = key_after("notes.txt");
    assert_eq!(key_after("mine.py"), first);
    assert_ne!(key_after("helper.py"), first);
}

#[test]
fn an_edited_helper_reruns_its_stage_and_is_named() {
    let main = "import helper, sys\nopen(sys.argv[1] + '/out', 'w').write(helper.WORD)";
    let project = project("[stages.command]\ncommand = 'python3 main.py {output}'", &[("main.py", main)]);
    for (word, reason) in [("old", "not run yet"), ("new", "file helper.py changed"), ("new", "")] {
        project.write("helper.py", format!("WORD = '{word}'"));
        let run = project.run(&[]);
        assert_eq!(run.text("command", "reason"), reason);
        assert_eq!(std::fs::read_to_string(run.file("command", "out")).unwrap(), word);
    }
}

#[test]
fn a_path_that_the_program_writes_fails_the_stage_until_it_is_left_out() {
    let project =
        project("[stages.command]\ncommand = 'sh log.sh --log=run.log'", &[("log.sh", "echo $$ >> ${1#*=}")]);
    project.attempt(&[]).expect(1, &["file run.log", "while the stage ran", "\"!PATH\""]);
    let left_out = ["--set", "command.sources=!*.log"];
    assert_eq!(project.run(&left_out).those("ran"), ["command"]);
    assert_eq!(project.run(&left_out).those("cached"), ["command"]);
}

#[test]
fn a_program_follows_its_inputs_metrics_and_gets_no_timing_of_gelatos() {
    let project = Project::new();
    project.write("tune.sh", r#"echo "{\"rows_per_second\": $1}" > "$GELATO_OUTPUT/metrics.json""#);
    project.write("use.sh", r#"grep per_second "$GELATO_JOB" | tr -d ' ' > "$GELATO_OUTPUT/out""#);
    project.extend(
        "[stages.tune]\nkind = 'command'\ncommand = 'sh tune.sh {settings.x}'\n\
         [stages.use]\nkind = 'command'\ncommand = 'sh use.sh'\nneeds = ['tune', 'model']",
    );
    for x in [1, 2] {
        let run = project.run(&["--until=use", &format!("--set=tune.settings.x={x}")]);
        assert_eq!(
            std::fs::read_to_string(run.file("use", "out")).unwrap(),
            format!("\"rows_per_second\":{x}\n")
        );
    }
    assert_eq!(project.run(&["--until=use", "--set=tune.settings.x=2", "-f=model"]).those("ran"), ["model"]);
}

#[test]
fn eval_follows_the_discount_in_the_metrics_of_a_policy_with_the_same_weights() {
    let project = Project::new();
    project.write("theirs", crate::programs::constant_policy([0.5, 0.0]));
    project
        .write("make.sh", r#"cp theirs $1/policy.safetensors; echo "{\"discount\": $2}" > $1/metrics.json"#);
    project.extend(
        "[stages.policy]\nenabled = false\n[stages.eval]\nestimate = true\n\
         [stages.mine]\nkind = 'command'\nmakes = 'policy'\ncommand = 'sh make.sh {output} {settings.discount}'",
    );
    for discount in [0.5, 0.8] {
        let run = project.run(&[&format!("--set=mine.settings.discount={discount}")]);
        assert_eq!(run.metric("eval", "discount"), discount);
    }
}

#[test]
fn metrics_past_the_limits_fail_the_stage_and_those_within_them_stay_cached() {
    let project = project("[stages.command]\ncommand = 'cp m.json {output}/metrics.json'", &[]);
    let nested = |levels: usize, [open, close]: [&str; 2]| {
        format!("{{a:{}1{}}}", open.repeat(levels - 1), close.repeat(levels - 1))
    };
    for brackets in [["{\"a\":", "}"], ["/* \" */ [", "]"]] {
        for levels in [65, 130, 100_000] {
            project.write("m.json", nested(levels, brackets));
            project.attempt(&[]).expect(1, &["`metrics.json`", "more than 64 levels"]);
        }
        project.write("m.json", nested(64, brackets));
        project.run(&[]);
        assert_eq!(project.run(&[]).those("cached"), ["command"]);
    }
    project.write("m.json", " ".repeat(17 << 20));
    project.attempt(&[]).expect(1, &["larger than 16 MiB"]);
}

/// It runs its arguments before and after each reply.
const PENALTY: &str = r#"
import os, struct, sys, time
print("gelato: ready", flush=True)
while header := sys.stdin.buffer.read(4):
    rows = struct.unpack("<I", header)[0]
    sys.stdin.buffer.read(24 * rows)
    exec(sys.argv[1])
    sys.stdout.buffer.write(struct.pack("<f", 1) * rows)
    sys.stdout.flush()
    exec(sys.argv[2])
print("done")
"#;

#[test]
fn a_penalty_that_prints_among_its_replies_fails_its_stage() {
    let project = Project::new();
    project.write("penalty.py", PENALTY);
    let attempt = |before: &str, after: &str| {
        project.attempt(&[
            "--until=policy",
            &format!("--set=policy.own_penalty=['python3', 'penalty.py', '{before}', '{after}']"),
        ])
    };
    assert_eq!(attempt("", "").expect(0, &[]).metric("policy", "imagined_penalty"), 1.0);
    for (before, after, quote) in [
        ("print(\"checking\")", "", "`checking"),
        ("", "print(\"checked\")", "checked`"),
        ("print(\"x\" * (4 * rows - 1)); time.sleep(0.05)", "", "xxxx"),
        ("print(\"x\" * 1000000)", "", "xxxx"),
    ] {
        attempt(before, after).expect(1, &["than one `f32` for each row", quote, "standard error"]);
    }
}
