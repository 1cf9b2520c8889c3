//! An entry that is pulled serves as one that was computed.

use super::{copy, project};
use crate::support::Project;
use std::os::unix::fs::PermissionsExt;

const BUILD: &str = r#"cd "$GELATO_OUTPUT"
printf '#!/bin/sh\necho 1 > "$GELATO_OUTPUT/out"\n' | tee a-copy tool z-copy > 'plant\temp.txt'; chmod +x tool"#;

#[test]
fn a_pulled_entry_has_its_programs_and_its_names() {
    let pipeline = "[stages.build]\nkind = 'command'\ncommand = 'sh build.sh'\n\
                    [stages.use]\nkind = 'command'\ncommand = '{inputs.build}/tool'\nneeds = ['build']";
    let [first, second] = [(); 2].map(|()| project(pipeline, &[("build.sh", BUILD)]));
    let built = first.run(&["--until=build"]);
    copy(&first, "push", &first, &[]);
    copy(&second, "pull", &first, &[]);
    let pulled = second.run(&[]);
    assert_eq!(pulled.those("ran"), ["use"]);
    for run in [built, pulled] {
        let is_executable =
            |name| run.file("build", name).metadata().unwrap().permissions().mode() & 0o100 != 0;
        assert_eq!(
            ["a-copy", "tool", "z-copy", r"plant\temp.txt"].map(is_executable),
            [false, true, false, false]
        );
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_not_blamed_on_the_remote() {
    let [first, second] = [(); 2].map(|()| Project::new());
    first.run(&["--until=dataset"]);
    copy(&first, "push", &first, &[]);
    // With the signal ignored, a write past the limit on a file's size fails as one on a full disk does.
    let limited = format!(
        "trap '' XFSZ; ulimit -f 16; exec \"$0\" cache pull p.toml --remote '{}'",
        first.path("remote").display()
    );
    let pull = second.program("sh").args(["-c", &limited, crate::support::GELATO]).output().unwrap();
    let pull = crate::support::Run::from(pull).expect(1, &["cannot write in the cache", "File too large"]);
    assert!(!pull.stderr.contains("remote"), "{}", pull.stderr);
    assert_eq!(copy(&second, "pull", &first, &[]).0["copied"], 1);
}
