//! `gelato status`

use crate::cli::Overrides;
use crate::outcome::{self, age};
use crate::plan::Planner;
use crate::slurm;
use anyhow::Result;
use bytesize::ByteSize;
use gelato_cache::{Hash, Holding, Recipe, Store};
use serde_json::json;
use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Status {
    /// The pipeline file. Without one, the cache is listed by pipeline
    file: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    /// Show only this stage and those that it reads
    #[arg(long, value_name = "STAGE", requires = "file")]
    until: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn execute(self) -> Result<()> {
        let store = Store::read_only(&self.overrides.cache.path()?)?;
        let Some(file) = &self.file else { return self.list(&store) };
        let pipeline = self.overrides.load(file)?;
        let selected = pipeline.select(&self.until)?;
        pipeline.check(&selected)?;
        let mut plan = Planner::new(&pipeline.jobs, &store, file).plan(&selected)?;
        slurm::show_jobs(&pipeline.jobs, &mut plan, &store)?;
        outcome::print(&pipeline.jobs, &plan, &store, self.json)
    }

    /// What each pipeline's last run used, and then the rest.
    fn list(&self, store: &Store) -> Result<()> {
        let (holdings, mut claimed) = (store.holdings()?, HashSet::new());
        let mut groups: Vec<(Option<String>, Vec<&Holding>)> = Vec::new();
        for (file, history) in store.pipelines()? {
            let keys: HashSet<Hash> = history.values().map(Recipe::key).collect();
            groups
                .push((Some(file), holdings.iter().filter(|holding| keys.contains(&holding.key)).collect()));
            claimed.extend(keys);
        }
        groups.push((None, holdings.iter().filter(|holding| !claimed.contains(&holding.key)).collect()));
        let groups = groups
            .into_iter()
            .filter_map(|(file, own)| Some((file, own.len(), own.last()?.used, Holding::bytes(own))));

        let (mut out, cache, total) =
            (std::io::stdout().lock(), store.root().display().to_string(), Holding::bytes(&holdings));
        if self.json {
            let group = |(file, entries, used, bytes)| json!({"pipeline": file, "entries": entries, "bytes": bytes, "last_used": humantime::format_rfc3339_seconds(used).to_string()});
            let pipelines: Vec<_> = groups.map(group).collect();
            return Ok(writeln!(
                out,
                "{:#}",
                json!({"cache": cache, "entries": holdings.len(), "bytes": total, "pipelines": pipelines})
            )?);
        }
        for (file, entries, used, bytes) in groups {
            let name = file.unwrap_or_else(|| "earlier and unfinished runs".to_owned());
            writeln!(
                out,
                "{entries:6} entries {:>10}  used {:12} {name}",
                ByteSize(bytes).to_string(),
                age(used)
            )?;
        }
        Ok(writeln!(out, "{:6} entries {:>10}  in `{cache}`", holdings.len(), ByteSize(total).to_string())?)
    }
}
