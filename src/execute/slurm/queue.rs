//! Slurm's commands. `sacct` is not among them, since a cluster need not have it.

use crate::plan::{Outcome, State};
use anyhow::{Context, Result, ensure};
use gelato_stages::error::hinted;
use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// A job that Slurm has not finished with.
#[derive(Clone)]
pub struct Queued {
    pub id: u64,
    pub running: bool,
    /// Its state in words, with the reason why it waits.
    pub state: String,
}

/// By each job's name.
pub type Queue = HashMap<String, Queued>;

/// An outcome, with its job's id and what Slurm is doing with it.
pub fn with_job(planned: Outcome, job: &Queued) -> Outcome {
    let state = if job.running { State::Running } else { planned.state };
    Outcome {
        state,
        reason: format!("job {} is {}; {}", job.id, job.state, planned.reason),
        job_id: Some(job.id),
        ..planned
    }
}

fn call(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    // Ctrl-C must not cut a submission off, or its job would be left behind.
    let output = command.process_group(0).output();
    let output = output.with_context(|| {
        hinted(format!("cannot run `{name}`"), "`--executor slurm` needs Slurm's commands on the path")
    })?;
    ensure!(output.status.success(), "`{name}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn queue() -> Result<Queue> {
    let mut command = Command::new("squeue");
    // Users' own defaults, such as SQUEUE_STATES, would hide jobs.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_")) {
        command.env_remove(name);
    }
    let job = |line: &str| {
        let [id, state, reason, name] = line.splitn(4, '|').collect::<Vec<_>>()[..] else { return None };
        let why = if state == "PENDING" && reason != "None" { format!(" ({reason})") } else { String::new() };
        Some((
            name.to_owned(),
            Queued { id: id.parse().ok()?, running: state == "RUNNING", state: state.to_lowercase() + &why },
        ))
    };
    Ok(call(command.args(["--all", "--noheader", "--format=%i|%T|%r|%j"]))?.lines().filter_map(job).collect())
}

pub struct Submission<'a> {
    pub name: &'a str,
    pub script: &'a Path,
    pub log: &'a Path,
    /// Jobs that must succeed first.
    pub after: Vec<u64>,
    pub arguments: Vec<String>,
}

pub fn submit(Submission { name, script, log, after, arguments }: Submission) -> Result<u64> {
    let mut command = Command::new("sbatch");
    command.args(["--requeue", "--nodes=1", "--ntasks=1"]).args(arguments);
    command.args([
        "--parsable",
        "--open-mode=append",
        "--kill-on-invalid-dep=yes",
        &format!("--job-name={name}"),
    ]);
    command.arg(format!("--output={}", log.to_string_lossy().replace('%', "%%")));
    if !after.is_empty() {
        command.arg(format!(
            "--dependency=afterok{}",
            after.iter().map(|id| format!(":{id}")).collect::<String>()
        ));
    }
    let answer = call(command.arg(script))?;
    let id = answer.trim().rsplit('\n').next().and_then(|line| line.split(';').next()?.parse().ok());
    id.with_context(|| format!("`sbatch` gave no job id, but `{}`", answer.trim()))
}

pub fn cancel(ids: &[u64]) -> Result<()> {
    if !ids.is_empty() {
        call(Command::new("scancel").args(ids.iter().map(u64::to_string)))?;
    }
    Ok(())
}
