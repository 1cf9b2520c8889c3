//! `gelato score`

use super::results::Results;
use crate::cli::Target;
use anyhow::Result;
use gelato_stages::score::{Scored, Scorer};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.default_value(None).required(true).index(1)))]
pub struct Score {
    #[command(flatten)]
    target: Target,
    /// Observations and actions, in any format that `dataset` reads
    #[arg(index = 2)]
    data: PathBuf,
    /// The penalty to score with, where the pipeline has several
    #[arg(long)]
    stage: Option<String>,
    /// Add a column with the model's error on each row's successor
    #[arg(long)]
    error: bool,
}

impl Score {
    pub fn execute(self) -> Result<()> {
        crate::execute::start_threads(None)?;
        let results = Results::open(&self.target, "penalty", self.stage.as_deref(), "to score with")?;
        let (dataset, _) = results.dataset().expect("a penalty rests on a dataset");
        let scorer = Scorer::new(&results.context, &dataset.settings, &self.data, self.error)?;

        let (mut out, width) = (BufWriter::new(std::io::stdout().lock()), 4 + usize::from(self.error));
        writeln!(out, "{}", ["penalty", "proximity", "uncertainty", "nearest", "error"][..width].join(","))?;
        let mut blank = 0;
        for row in scorer.rows() {
            blank += usize::from(row.is_none());
            writeln!(out, "{}", row.map(cells).unwrap_or_default()[..width].join(","))?;
        }
        if blank > 0 {
            eprintln!("note: {blank} rows have a blank cell, and are left without a score");
        }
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
