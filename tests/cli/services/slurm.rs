//! An `sbatch` that refuses for ever, or that gives no answer.

use crate::slurm_sites::{RUN_AT_ONCE, calls, on_slurm, site};
use crate::support::{Run, assert_has};

#[test]
fn a_limit_that_no_jobs_end_can_lift_fails_the_run() {
    let project = site("echo 'sbatch: error: AssocMaxSubmitJobLimit' >&2; exit 1", "");
    Run::from(on_slurm(&project, &[]).output().unwrap())
        .expect(1, &["AssocMaxSubmitJobLimit", "`slurm.account`"]);
    assert_eq!(calls(&project, "sbatch").len(), 5);
}

const TIME_OUT_ONCE: &str = "if [ $(grep -c ^sbatch calls) = 2 ]; then
    echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1; fi";
/// Lists the job in `jobs`, with the number of the call for its id.
const ENQUEUE: &str = r#"id=$(grep -c ^sbatch calls); echo "$id|PENDING|None|$(echo "$*" | grep -oP 'job-name=\K\S*')" >> jobs"#;

#[test]
fn a_job_whose_submission_timed_out_is_in_the_queue_once() {
    let arrives = format!("{ENQUEUE}\n{TIME_OUT_ONCE}; echo $id");
    let is_lost = format!("{TIME_OUT_ONCE}\n{ENQUEUE}; echo $id");
    let elsewhere = format!("{arrives}';north'");
    for (sbatch, cluster, submissions) in [(arrives, "", 3), (is_lost, "", 4), (elsewhere, "north", 3)] {
        let project = site(&sbatch, &format!("if [[ $* == *{cluster}* && -e jobs ]]; then cat jobs; fi"));
        let mut command = on_slurm(&project, &["--until", "variance", "--detach"]);
        if !cluster.is_empty() {
            command.args(["--set", "slurm.args=['--clusters=north']"]);
        }
        let run = Run::from(command.output().unwrap()).expect(0, &["timed out"]);
        let id = &run.stage("model")["job_id"];
        assert_eq!((project.read("jobs").lines().count(), calls(&project, "sbatch").len()), (3, submissions));
        assert_has(calls(&project, "sbatch").last().unwrap(), &[&format!("afterok:1:{id} ")]);
        assert!(calls(&project, "scancel").is_empty());
    }
}

#[test]
fn a_job_that_ran_while_sbatch_timed_out_is_not_run_again() {
    let project = site(&format!("{RUN_AT_ONCE}\n{TIME_OUT_ONCE}"), "");
    let run = Run::from(on_slurm(&project, &["--until", "variance"]).output().unwrap()).expect(0, &[]);
    assert_eq!((run.those("ran").len(), calls(&project, "sbatch").len()), (3, 3));
}
