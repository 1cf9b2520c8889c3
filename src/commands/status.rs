//! `gelato status`

use crate::cli::Target;
use crate::outcome;
use crate::plan::Planner;
use anyhow::Result;
use gelato_cache::Store;

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.default_value(None).required(true)))]
pub struct Status {
    #[command(flatten)]
    target: Target,
    /// Show only this stage and those that it reads
    #[arg(long, value_name = "STAGE")]
    until: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn execute(self) -> Result<()> {
        let pipeline = self.target.load()?;
        let selected = pipeline.select(&self.until)?;
        pipeline.check(&selected)?;
        let store = Store::read_only(&self.target.cache()?)?;
        let planner = Planner::new(&pipeline.jobs, &store, &self.target.file);
        outcome::print(&pipeline.jobs, &planner.plan(&selected)?, &store, self.json)
    }
}
