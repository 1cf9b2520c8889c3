//! `gelato export`

use super::results::Results;
use crate::cli::Target;
use anyhow::{Context, Result};
use gelato_stages::export::{self, Provenance};
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    target: Target,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR", default_value = "export")]
    out: PathBuf,
    /// The policy to export, where the pipeline has several
    #[arg(long)]
    stage: Option<String>,
    /// The most logged steps that `guard.onnx` holds and searches
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    guard_rows: u32,
}

impl Export {
    pub fn execute(self) -> Result<()> {
        crate::execute::start_threads(None)?;
        let results = Results::open(&self.target, "policy", self.stage.as_deref(), "to export")?;
        let provenance = Provenance {
            dataset: results.dataset().map(|(_, entry)| entry.report.metrics.clone().into()),
            hashes: results
                .stages()
                .map(|(job, entry)| (job.name.clone(), entry.output.to_string()))
                .collect(),
        };
        let files = export::bundle(&results.context, provenance, self.guard_rows as usize)?;
        for (name, bytes) in &files {
            gelato_cache::replace(&self.out.join(name), &[bytes]).context("cannot export")?;
        }
        for (name, _) in &files {
            writeln!(std::io::stdout(), "wrote {}", self.out.join(name).display())?;
        }
        if !results.context.inputs.contains_key("penalty") {
            eprintln!("note: this policy was trained with no penalty table, so it has no guard");
        }
        Ok(())
    }
}
