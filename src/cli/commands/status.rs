//! `gelato status`

use crate::cli::arguments::Overrides;
use crate::time::age;
use crate::{CacheListing, CacheUse, Selection};
use anyhow::Result;
use bytesize::ByteSize;
use serde_json::json;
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
    /// Show every resolved setting, and the file that it came from
    #[arg(long, requires = "file")]
    settings: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn execute(self) -> Result<()> {
        let session = self.overrides.cache.session(None)?;
        let Some(file) = &self.file else { return self.list(session.list_cache()?) };
        let pipeline = self.overrides.resolve(&session, file)?;
        let mut status = session.plan(&pipeline, &Selection { until: self.until, force: Vec::new() })?;
        if self.settings {
            status.add_settings(&pipeline);
        }
        crate::cli::table::print(&status, self.json)
    }

    fn list(&self, CacheListing { cache, entries, bytes, pipelines, .. }: CacheListing) -> Result<()> {
        let mut out = std::io::stdout().lock();
        let cache = cache.display().to_string();
        if self.json {
            let group = |own: CacheUse| {
                let last_used = humantime::format_rfc3339_seconds(own.last_used).to_string();
                json!({"pipeline": own.pipeline, "entries": own.entries, "bytes": own.bytes, "last_used": last_used})
            };
            let pipelines: Vec<_> = pipelines.into_iter().map(group).collect();
            let listing = json!({"cache": cache, "entries": entries, "bytes": bytes, "pipelines": pipelines});
            return Ok(writeln!(out, "{listing:#}")?);
        }
        for CacheUse { pipeline, entries, bytes, last_used, .. } in pipelines {
            let name = pipeline.as_deref().unwrap_or("earlier and unfinished runs");
            writeln!(
                out,
                "{entries:6} entries {:>10}  used {:12} {name}",
                ByteSize(bytes).to_string(),
                age(last_used)
            )?;
        }
        Ok(writeln!(out, "{entries:6} entries {:>10}  in `{cache}`", ByteSize(bytes).to_string())?)
    }
}
