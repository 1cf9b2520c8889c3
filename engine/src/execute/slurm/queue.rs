//! Slurm's commands. `sacct` is not among them, since a cluster need not have it.

use crate::plan::{Outcome, State};
use anyhow::{Context, Result, ensure};
use gelato_base::error::hinted;
use itertools::Itertools;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Command;

/// A job that Slurm has not finished with.
#[derive(Clone)]
pub struct Queued {
    /// `None` if `sbatch` gave no answer, and the job ended before the queue showed it.
    pub id: Option<u64>,
    /// `None` for the one that Slurm's commands reach by default. Each cluster numbers its own jobs.
    pub cluster: Option<String>,
    pub running: bool,
    /// Its state in words, with the reason why it waits.
    pub state: String,
}

impl Queued {
    pub fn pending(id: Option<u64>, cluster: Option<String>) -> Self {
        Self { id, cluster, running: false, state: "pending".to_owned() }
    }
}

impl std::fmt::Display for Queued {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.id {
            Some(id) => write!(f, "job {id}"),
            None => write!(f, "a job with no known id"),
        }
    }
}

/// By each job's name.
pub type Queue = HashMap<String, Queued>;

/// An outcome, with its job's id and what Slurm is doing with it.
pub fn with_job(planned: Outcome, job: &Queued) -> Outcome {
    let state = if job.running { State::Running } else { planned.state };
    Outcome {
        state,
        reason: format!("{job} is {}; {}", job.state, planned.reason),
        job_id: job.id,
        ..planned
    }
}

fn call(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    // Ctrl-C must not cut a submission off, or its job would be left behind.
    let output = gelato_platform::in_own_group(command).output();
    let output = output.with_context(|| {
        hinted(format!("cannot run `{name}`"), "`--executor slurm` needs Slurm's commands on the path")
    })?;
    ensure!(output.status.success(), "`{name}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Whose jobs to list. The user's own cost the controller far less.
#[derive(Clone, Copy, PartialEq)]
pub enum Whose {
    Own,
    Everyone,
}

fn command(program: &str, cluster: Option<&String>) -> Command {
    let mut command = Command::new(program);
    command.args(cluster.map(|cluster| format!("--clusters={cluster}")));
    command
}

/// The jobs of the default cluster, and of these others.
pub fn queue(whose: Whose, clusters: &BTreeSet<String>) -> Result<Queue> {
    let clusters = [None].into_iter().chain(clusters.iter().map(Some));
    clusters.map(|cluster| queue_of(whose, cluster)).flatten_ok().collect()
}

fn queue_of(whose: Whose, cluster: Option<&String>) -> Result<Queue> {
    let mut command = command("squeue", cluster);
    command.args((whose == Whose::Own).then_some("--me"));
    // Users' own defaults, such as SQUEUE_STATES, would hide jobs.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_")) {
        command.env_remove(name);
    }
    let job = |line: &str| {
        let [id, state, reason, name] = line.splitn(4, '|').collect::<Vec<_>>()[..] else { return None };
        let why = if state == "PENDING" && reason != "None" { format!(" ({reason})") } else { String::new() };
        Some((
            name.to_owned(),
            Queued {
                id: Some(id.parse().ok()?),
                cluster: cluster.cloned(),
                running: state == "RUNNING",
                state: state.to_lowercase() + &why,
            },
        ))
    };
    Ok(call(command.args(["--all", "--noheader", "--format=%i|%T|%r|%j"]))?.lines().filter_map(job).collect())
}

pub struct Submission<'a> {
    pub name: &'a str,
    pub script: &'a Path,
    pub log: &'a Path,
    /// Jobs that must succeed first, all on one cluster.
    pub after: Vec<Queued>,
    pub arguments: Vec<String>,
}

/// The clusters that these arguments of `sbatch` send a job to.
pub fn named_clusters(arguments: &[String]) -> Vec<String> {
    let value = |(at, argument): (usize, &String)| {
        let rest = ["--clusters", "--cluster", "-M"].iter().find_map(|name| argument.strip_prefix(name))?;
        let value = if rest.is_empty() { arguments.get(at + 1)? } else { rest.trim_start_matches('=') };
        // `--cluster-constraint` names none.
        (!value.starts_with('-')).then(|| value.split(',').map(str::to_owned).collect::<Vec<_>>())
    };
    arguments.iter().enumerate().filter_map(value).flatten().collect()
}

pub fn submit(Submission { name, script, log, after, arguments }: Submission) -> Result<Queued> {
    let mut command = Command::new("sbatch");
    command.args(["--requeue", "--nodes=1", "--ntasks=1"]).args(arguments);
    command.args([
        "--parsable",
        "--open-mode=append",
        "--kill-on-invalid-dep=yes",
        &format!("--job-name={name}"),
    ]);
    command.arg(format!("--output={}", log.to_string_lossy().replace('%', "%%")));
    if let Some(first) = after.first() {
        command.args(first.cluster.iter().map(|cluster| format!("--clusters={cluster}")));
        command.arg(format!(
            "--dependency=afterok{}",
            after.iter().filter_map(|job| job.id).map(|id| format!(":{id}")).collect::<String>()
        ));
    }
    let answer = call(command.arg(script))?;
    let last = answer.trim().lines().last().unwrap_or_default();
    let (id, cluster) =
        last.split_once(';').map_or((last, None), |(id, cluster)| (id, Some(cluster.to_owned())));
    let id = id.parse().ok().with_context(|| format!("`sbatch` gave no job id, but `{}`", answer.trim()))?;
    Ok(Queued::pending(Some(id), cluster))
}

pub fn cancel(jobs: &[Queued]) -> Result<()> {
    for (cluster, ids) in jobs.iter().filter_map(|job| Some((job.cluster.as_ref(), job.id?))).into_group_map()
    {
        call(command("scancel", cluster).args(ids.iter().map(u64::to_string)))?;
    }
    Ok(())
}

/// Cancels a job whose id was never given, if there is one.
pub fn cancel_named(name: &str, clusters: &BTreeSet<String>) -> Result<()> {
    for cluster in [None].into_iter().chain(clusters.iter().map(Some)) {
        call(command("scancel", cluster).arg(format!("--name={name}")))?;
    }
    Ok(())
}
