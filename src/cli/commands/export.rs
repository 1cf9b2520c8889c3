//! `gelato export`

use crate::cli::arguments::Target;
use crate::{ExportOptions, Session};
use anyhow::Result;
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
    /// Export this candidate in place of the chosen one, even if it is unproven
    #[arg(long, value_name = "NAME")]
    candidate: Option<String>,
    /// Export the model, and not the policy. `--stage` then names its penalty
    #[arg(long, conflicts_with = "candidate")]
    model: bool,
    /// The most centres of clusters of logged steps that `guard.onnx` holds and searches
    #[arg(long, value_name = "N", default_value_t = ExportOptions::default().guard_rows as u32, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    guard_rows: u32,
}

impl Export {
    pub fn execute(self) -> Result<()> {
        let (session, pipeline) = self.target.open(None)?;
        let options = ExportOptions {
            stage: self.stage,
            candidate: self.candidate,
            guard_rows: self.guard_rows as usize,
        };
        let export = (if self.model { Session::export_model } else { Session::export })(
            &session, &pipeline, &options,
        )?;
        for path in export.write(&self.out)? {
            writeln!(std::io::stdout(), "wrote {}", path.display())?;
        }
        crate::cli::console::notes(&export.notes);
        if let Some(verdict) = &export.verdict {
            writeln!(std::io::stdout(), "\n{verdict}")?;
        }
        Ok(())
    }
}
