//! `gelato trial`, with its commands `plan`, `signal` and `read`

use crate::cli::arguments::Target;
use crate::{SignalOptions, TrialOptions};
use anyhow::Result;
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Trial {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON document
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Plan random blocks of the old controller and the new, and say how long they should take
    Plan {
        #[command(flatten)]
        design: Design,
        /// The candidate to put on trial, in place of the chosen one
        #[arg(long, value_name = "NAME")]
        candidate: Option<String>,
        /// The gain to confirm [default: the low end of the judged one, and at least 10%]
        #[arg(long, value_name = "PERCENT", value_parser = |text: &str| share(text, f64::MAX))]
        gain: Option<f64>,
    },
    /// Design a test signal, for logs that do not show what the actions do
    Signal {
        #[command(flatten)]
        design: Design,
        /// The share of its range that each actuator is stepped by [default: from 5% to 25%, by the logs]
        #[arg(long, value_name = "PERCENT", value_parser = |text: &str| share(text, 100.0))]
        size: Option<f64>,
    },
    /// Measure the gain so far, and say whether to go on, to adopt or to stop
    Read {
        #[command(flatten)]
        target: Target,
        /// The log that the runner writes
        #[arg(long, value_name = "FILE")]
        log: PathBuf,
        /// The trial's number [default: the latest]
        #[arg(long, value_name = "N")]
        trial: Option<usize>,
    },
}

#[derive(clap::Args)]
struct Design {
    #[command(flatten)]
    target: Target,
    /// The steps that the plant takes to settle [default: as the logs show]
    #[arg(long, value_name = "STEPS", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    settling: Option<u32>,
    /// Seeds the order of the blocks [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

fn share(text: &str, most: f64) -> Result<f64, String> {
    match text.trim_end_matches('%').trim().parse::<f64>() {
        Ok(percent) if percent > 0.0 && percent <= most => Ok(percent / 100.0),
        _ => Err("it must be a percentage above 0, such as `20`, and a size at most 100".to_owned()),
    }
}

impl Trial {
    pub fn execute(self) -> Result<()> {
        let report = match self.command {
            Command::Plan { design: Design { target, settling, seed }, candidate, gain } => {
                let (session, pipeline) = target.open(None)?;
                session.plan_trial(
                    &pipeline,
                    &TrialOptions { candidate, gain, settling_steps: settling.map(|own| own as usize), seed },
                )?
            }
            Command::Signal { design: Design { target, settling, seed }, size } => {
                let (session, pipeline) = target.open(None)?;
                session.plan_signal(
                    &pipeline,
                    &SignalOptions { size, settling_steps: settling.map(|own| own as usize), seed },
                )?
            }
            Command::Read { target, log, trial } => {
                let (session, pipeline) = target.open(None)?;
                session.read_trial(&pipeline, &log, trial)?
            }
        };
        let text = match self.json {
            true => format!("{:#}", report.figures),
            false => format!("wrote {}\n\n{}", report.file.display(), report.text),
        };
        Ok(writeln!(std::io::stdout(), "{text}")?)
    }
}
