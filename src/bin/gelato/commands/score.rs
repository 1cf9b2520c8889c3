//! `gelato score`

use crate::arguments::Target;
use anyhow::Result;
use gelato::Scored;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.default_value(None).required(true).index(1)))]
pub struct Score {
    #[command(flatten)]
    target: Target,
    /// Observations and actions, in any format that `dataset` reads; `-` is the standard input
    #[arg(index = 2)]
    data: PathBuf,
    /// The penalty to score with, where the pipeline has several
    #[arg(long)]
    stage: Option<String>,
    /// Add a column with the model's error on each row's successor
    #[arg(long)]
    error: bool,
    /// Threads to compute on [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

impl Score {
    pub fn execute(self) -> Result<()> {
        let (session, pipeline) = self.target.open(self.threads)?;
        let data = if self.data.as_os_str() == "-" { "/dev/stdin".into() } else { self.data };
        let scores = session.score(&pipeline, self.stage.as_deref(), &data, self.error)?;

        let mut out = BufWriter::new(std::io::stdout().lock());
        let width = if self.error { 5 } else { 4 };
        writeln!(out, "{}", ["penalty", "proximity", "uncertainty", "nearest", "error"][..width].join(","))?;
        for row in scores.rows {
            writeln!(out, "{}", row.map(cells).unwrap_or_default()[..width].join(","))?;
        }
        crate::console::notes(&scores.notes);
        Ok(out.flush()?)
    }
}

fn cells(Scored { score, error }: Scored) -> [String; 5] {
    // Only a row so far out that the model overflows gives NaN, and no threshold should pass it.
    let number = |x: f32| if x.is_nan() { f32::INFINITY } else { x }.to_string();
    [
        number(score.penalty),
        number(score.proximity),
        number(score.uncertainty),
        score.nearest.map(|row| row.to_string()).unwrap_or_default(),
        error.map(number).unwrap_or_default(),
    ]
}
