//! A trial's file, in `trials/` beside the pipeline. It holds the plan, which the runner plays, and what was measured.

use crate::time::roughly;
use crate::{Error, Pipeline};
use gelato_base::arrays::stats::significant;
use gelato_control::Schema;
use gelato_evidence::trial::{Block, Comparison, Decision, Measured};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

pub const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct TrialFile {
    pub format: u32,
    pub number: usize,
    /// The candidate on trial, and the hash of its `policy.safetensors`. A test signal has neither.
    pub candidate: Option<String>,
    pub policy: Option<String>,
    /// The hash of the policy that it is compared with, unless that is the plant's own controller.
    pub incumbent: Option<String>,
    pub measured: Option<Measured>,
    pub comparison: Option<Comparison>,
    pub schema: Schema,
    pub other_columns: Vec<String>,
    pub blocks: Vec<Block>,
}

pub fn path(pipeline: &Pipeline, number: usize) -> PathBuf {
    pipeline.file().with_file_name("trials").join(format!("{number}.json"))
}

/// Those of the trials that have been planned, in order.
pub fn numbers(pipeline: &Pipeline) -> Vec<usize> {
    let files = std::fs::read_dir(pipeline.file().with_file_name("trials")).into_iter().flatten().flatten();
    let number = |file: std::fs::DirEntry| file.file_name().to_str()?.strip_suffix(".json")?.parse().ok();
    let mut numbers: Vec<usize> = files.filter_map(number).collect();
    numbers.sort_unstable();
    numbers
}

impl TrialFile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let cannot =
            |why: String| Error::invalid(format!("cannot read the trial `{}`: {why}", path.display()));
        let bytes = std::fs::read(path)
            .map_err(|error| cannot(error.to_string()).hint("`gelato trial plan` writes one"))?;
        let trial: Self = serde_json::from_slice(&bytes).map_err(|error| cannot(error.to_string()))?;
        if trial.format == FORMAT {
            Ok(trial)
        } else {
            Err(cannot(format!("a later gelato wrote it, in format {}", trial.format)))
        }
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        Ok(crate::output::write(path, &serde_json::to_vec_pretty(self).expect("it is plain data"))?)
    }

    /// A number of steps, with their time where that is known.
    pub fn span(&self, steps: usize) -> String {
        let time =
            self.schema.step_seconds().map(|seconds| format!(" ({})", roughly(seconds * steps as f64)));
        format!("{steps} steps{}", time.unwrap_or_default())
    }

    /// What was measured, as a paragraph.
    pub fn finding(&self) -> Option<String> {
        let (measured, plan, name) =
            (self.measured.as_ref()?, self.comparison.as_ref()?, self.candidate.as_ref()?);
        let decision = match measured.decision {
            Decision::GoOn => "Go on with the trial of",
            Decision::Adopt => "Adopt",
            Decision::Stop => "Stop, and do not adopt",
        };
        let mut text = format!(
            "{decision} `{name}`: {}. Trial {} has {} whole pairs of blocks, where {} were planned.",
            measured.reason, self.number, measured.pairs, plan.planned_pairs
        );
        if let Some((gain, old)) = measured.gain.zip(measured.old_reward) {
            let share = |gain: f64| {
                if old == 0.0 { significant(gain) } else { format!("{:.1}%", 100.0 * gain / old.abs()) }
            };
            let hourly = self
                .schema
                .step_seconds()
                .map(|seconds| format!(", or {} an hour", significant(3600.0 * gain / seconds)));
            text += &format!(" The measured gain is {}{}", share(gain), hourly.unwrap_or_default());
            text += &match measured.gain_low.zip(measured.gain_high) {
                Some((low, high)) => format!(", with an interval of {} to {}.", share(low), share(high)),
                None => ", and it is too early for an interval.".to_owned(),
            };
            for (limit, [old, new]) in &measured.limits {
                text += &format!(
                    " It broke `{limit}` on {:.2}% of its steps, and the old one on {:.2}%.",
                    100.0 * new,
                    100.0 * old
                );
            }
        }
        Some(text)
    }
}
