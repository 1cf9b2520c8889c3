//! Sites that differ from the test cluster, played by scripts that stand in for Slurm's commands.

use crate::support::{Project, Run, assert_has, wait_until};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// Each command notes its arguments in `calls`, and then does as it is given.
pub fn site(sbatch: &str, squeue: &str) -> Project {
    let project = Project::new();
    for (name, body) in [("sbatch", sbatch), ("squeue", squeue), ("scancel", "")] {
        let path = format!("bin/{name}");
        project.write(&path, format!("#!/bin/bash\necho \"{name} $*\" >> calls\n{body}\n"));
        std::fs::set_permissions(project.path(&path), PermissionsExt::from_mode(0o755)).unwrap();
    }
    project.write("calls", "");
    project
}

pub fn on_slurm(project: &Project, flags: &[&str]) -> Command {
    let mut command = project.command(&["run", "p.toml", "--json", "--executor", "slurm"]);
    command
        .args(flags)
        .env("PATH", format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap()));
    command
}

pub fn calls(project: &Project, name: &str) -> Vec<String> {
    project.read("calls").lines().filter(|line| line.starts_with(name)).map(str::to_owned).collect()
}

pub const RUN_AT_ONCE: &str = r#"bash "${@: -1}" > /dev/null 2>&1; echo 7"#;

#[test]
fn a_job_that_is_one_too_many_is_submitted_again_later() {
    let limit = "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1";
    let project = site(&format!("if [ $(grep -c sbatch calls) = 2 ]; then {limit}; fi\n{RUN_AT_ONCE}"), "");
    let run = Run::from(on_slurm(&project, &["--until", "model"]).output().unwrap())
        .expect(0, &["waiting until the site takes more"]);
    assert_eq!((run.those("ran").len(), calls(&project, "sbatch").len()), (2, 3));
    assert!(calls(&project, "squeue").iter().all(|call| call.contains("--me")));

    let policy = "echo 'sbatch: error: QOSMaxWallDurationPerJobLimit\nsbatch: error: (job submit limit, or time limits)' >&2; exit 1";
    Run::from(on_slurm(&site(policy, ""), &[]).output().unwrap()).expect(1, &["QOSMaxWall"]);
}

#[test]
fn jobs_on_another_cluster_are_followed_and_cancelled_there() {
    let sbatch = r#"echo "7|PENDING|None|$(echo "$*" | grep -o 'job-name=[^ ]*' | cut -d= -f2)" >> jobs; echo '7;north'"#;
    let project =
        site(sbatch, r#"if [[ $* == *--clusters=north* ]]; then echo 'CLUSTER: north'; cat jobs; fi"#);
    let child =
        on_slurm(&project, &["--until", "model", "--set", "slurm.args=['-M', 'north']"]).spawn().unwrap();
    wait_until("the other cluster is asked", || project.read("calls").contains("squeue --clusters=north"));
    project.program("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    Run::from(child.wait_with_output().unwrap()).expect(130, &["cancelling 2 jobs"]);
    assert_eq!(calls(&project, "scancel"), ["scancel --clusters=north 7 7"]);

    Run::from(on_slurm(&project, &["--until", "model", "--detach"]).output().unwrap())
        .expect(0, &["already queued"]);
    assert_eq!(calls(&project, "sbatch").len(), 2);
}

#[test]
fn an_output_that_the_disk_shows_late_is_waited_for() {
    let late = r#"(sleep 5; bash "${@: -1}") > /dev/null 2>&1 & echo 7"#;
    let run = |project: &Project, flags: &[&str]| {
        Run::from(on_slurm(project, flags).args(["--until", "dataset"]).output().unwrap())
    };
    assert_eq!(run(&site(late, ""), &[]).expect(0, &[]).those("ran"), ["dataset"]);
    run(&site("echo 7", ""), &["--set", "slurm.latency_seconds=0"]).expect(1, &["ended without publishing"]);
}

#[test]
fn a_stage_on_cuda_gets_a_gpu_and_one_on_the_processor_does_not() {
    let project = site("echo 7", "");
    let flags = ["--detach", "--device", "cuda", "--set", "slurm.policy.gpus=a100:2"];
    Run::from(on_slurm(&project, &flags).output().unwrap()).expect(0, &[]);
    let request = |kind: &str| {
        calls(&project, "sbatch")
            .into_iter()
            .find(|call| call.contains(&format!("name=gelato-{kind}")))
            .unwrap()
    };
    assert!(!request("dataset").contains("--gres"));
    assert_has(&request("model"), &["--gres=gpu:1"]);
    assert_has(&request("policy"), &["--gres=gpu:a100:2"]);
    Run::from(on_slurm(&project, &["--device", "cuda", "--set", "slurm.gpus=0"]).output().unwrap())
        .expect(2, &["`gpus = 0`"]);
}
