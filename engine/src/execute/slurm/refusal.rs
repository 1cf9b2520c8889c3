//! Why `sbatch` failed, and for how long it is worth asking again.

use anyhow::Result;
use gelato_base::error::hinted;
use std::time::{Duration, Instant};

/// How often a job is submitted where waiting is unlikely to help.
const ATTEMPTS: usize = 5;
/// How long a run waits for jobs other than its own to make room.
const PATIENCE: Duration = Duration::from_secs(3600);

/// A failure of `sbatch` that may pass.
#[derive(Clone, Copy, PartialEq)]
pub enum Refusal {
    /// The user may have no more jobs. Some sites say that of every job that lacks an account.
    UserLimit,
    /// The group or the whole site takes no more.
    SharedLimit,
    /// The controller did not answer, and may have taken the job all the same.
    NoAnswer,
}

impl Refusal {
    pub fn of(error: &anyhow::Error) -> Option<Self> {
        let said = error.to_string().to_lowercase();
        let has = |any: &[&str]| any.iter().any(|words| said.contains(words));
        // The message for a breach of policy follows a line with the limit's name, where it gives one.
        let is_unnamed_limit = said.contains("job submit limit") && said.lines().count() == 1;
        if has(&["timed out", "unable to contact", "zero bytes were", "connection reset"]) {
            Some(Self::NoAnswer)
        } else if has(&["grpsubmit", "temporarily", "try again"]) {
            Some(Self::SharedLimit)
        } else {
            (has(&["maxsubmit"]) || is_unnamed_limit).then_some(Self::UserLimit)
        }
    }
}

/// Whose jobs are in the queue, and so may make room as they end.
#[derive(Clone, Copy, PartialEq)]
pub enum Ahead {
    ThisRun,
    ThisUser,
    Nobody,
}

/// The refusals since Slurm last took a job.
#[derive(Default)]
pub struct Refusals {
    /// Those that no job's end could mend.
    futile: usize,
    /// When the first came that no job of this run could mend.
    since: Option<Instant>,
}

impl Refusals {
    /// Counts one more, and gives it back as an error once there have been too many.
    pub fn bear(&mut self, refusal: Refusal, error: &anyhow::Error, ahead: Ahead) -> Result<()> {
        let (reason, hint) = match (refusal, ahead) {
            (Refusal::NoAnswer, _) | (Refusal::UserLimit, Ahead::Nobody) => {
                self.futile += 1;
                if self.futile < ATTEMPTS {
                    return Ok(());
                }
                let hint = match refusal {
                    Refusal::NoAnswer => "run it again once Slurm answers, which submits no duplicates",
                    _ => "you have no jobs that could make room; check `slurm.account` and `slurm.partition`",
                };
                (format!("Slurm took no job in {ATTEMPTS} attempts"), hint)
            }
            (_, Ahead::ThisRun) => return Ok(()),
            _ if self.since.get_or_insert_with(Instant::now).elapsed() < PATIENCE => return Ok(()),
            _ => (
                format!("Slurm took no job in {}", humantime::format_duration(PATIENCE)),
                "run it again once other jobs have ended, or check `slurm.account`",
            ),
        };
        Err(hinted(format!("{reason}: {error}"), hint).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_runs_own_jobs_are_waited_for_without_a_bound() {
        let error = anyhow::anyhow!("`sbatch` failed: sbatch: error: AssocMaxSubmitJobLimit");
        let refusal = Refusal::of(&error).unwrap();
        let mut refusals = Refusals::default();
        assert!((0..100).all(|_| refusals.bear(refusal, &error, Ahead::ThisUser).is_ok()));
        // A machine that has just started has no moment so long ago.
        if let Some(long_ago) = Instant::now().checked_sub(PATIENCE) {
            refusals.since = Some(long_ago);
            assert!(refusals.bear(refusal, &error, Ahead::ThisUser).is_err());
        }
        assert!((0..100).all(|_| refusals.bear(refusal, &error, Ahead::ThisRun).is_ok()));
        let borne = (0..100).take_while(|_| refusals.bear(refusal, &error, Ahead::Nobody).is_ok());
        assert_eq!(borne.count(), ATTEMPTS - 1);
    }
}
