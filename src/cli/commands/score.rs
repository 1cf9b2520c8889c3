//! `gelato score`

use crate::cli::arguments::Target;
use crate::report::field;
use crate::{ScoreOptions, Scored, Shadow};
use anyhow::Result;
use std::io::Write;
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
    /// Add each row's time, the drift alarm and the policy's action [default: where the pipeline has one policy]
    #[arg(long, conflicts_with = "no_actions")]
    actions: bool,
    /// Leave those out
    #[arg(long)]
    no_actions: bool,
    /// The candidate or the stage whose actions to show
    #[arg(long, value_name = "NAME", conflicts_with = "no_actions")]
    policy: Option<String>,
    /// Threads to compute on [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

impl Score {
    pub fn execute(self) -> Result<()> {
        let (session, pipeline) = self.target.open(self.threads)?;
        let piped = gelato_platform::STANDARD_INPUT.filter(|_| self.data.as_os_str() == "-");
        let data = piped.map_or(self.data, PathBuf::from);
        let shadow = (self.actions || self.no_actions).then_some(self.actions);
        let options = ScoreOptions { stage: self.stage, errors: self.error, shadow, policy: self.policy };
        let scores = session.score(&pipeline, &data, &options)?;

        let mut out = csv::Writer::from_writer(Vec::new());
        let width = if self.error { 5 } else { 4 };
        let header = ["penalty", "proximity", "uncertainty", "nearest", "error"].map(str::to_owned);
        out.write_record(header.into_iter().take(width).chain(scores.shadow.iter().flat_map(shadow_header)))?;
        for (i, row) in scores.rows.into_iter().enumerate() {
            let own = row.map(cells).unwrap_or_default().into_iter().take(width);
            out.write_record(own.chain(scores.shadow.iter().flat_map(|shadow| shadow_cells(shadow, i))))?;
        }
        std::io::stdout().write_all(&out.into_inner()?)?;
        crate::cli::console::notes(&scores.notes);
        Ok(())
    }
}

fn shadow_header(shadow: &Shadow) -> Vec<String> {
    let time = shadow.times.is_some().then(|| "time".to_owned());
    let actions = shadow.action_columns.iter().map(|name| format!("policy_{name}"));
    time.into_iter().chain(["drift".to_owned()]).chain(actions).collect()
}

fn shadow_cells(shadow: &Shadow, row: usize) -> Vec<String> {
    let time = shadow.times.as_ref().map(|times| times[row].clone());
    let action = |col: usize| match shadow.word(row, col) {
        Some(word) => Some(field(&word.into())),
        None => Some(shadow.actions[row].as_ref()?[col].to_string()),
    };
    let cells = [shadow.drift[row].map(|drift| drift.to_string())].into_iter();
    let cells = cells.chain((0..shadow.action_columns.len()).map(action));
    time.into_iter().chain(cells.map(Option::unwrap_or_default)).collect()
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
