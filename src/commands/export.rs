//! `gelato export`

use crate::cli::Target;
use crate::job::Job;
use crate::pipeline::Diagnostic;
use crate::plan::Planner;
use anyhow::{Context, Result, bail};
use gelato_cache::{Entry, Lookup, Store};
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
}

impl Export {
    pub fn execute(self) -> Result<()> {
        let pipeline = self.target.load()?;
        let jobs = &pipeline.jobs;
        let name = self.choose(jobs)?;
        let (chosen, selected) = (pipeline.find(&name)?, pipeline.select(std::slice::from_ref(&name))?);
        pipeline.check(&selected)?;
        let store = Store::read_only(&self.target.cache()?)?;
        let plan = Planner::new(jobs, &store, &self.target.file).plan(&selected)?;
        let hint =
            format!("hint: `gelato run {}`, with the same overrides, makes it", self.target.file.display());
        if let Some((&i, stale)) = plan.iter().find(|(_, planned)| planned.entry.is_none()) {
            bail!(
                "there is no policy to export yet: `{}` is {} ({})\n{hint}",
                jobs[i].name,
                stale.state,
                stale.reason
            );
        }
        let verified = |i: usize| match store.verify(plan[&i].recipe.as_ref().expect("it is cached").key())? {
            Lookup::Sound(entry) => Ok((store.files(entry.recipe.key()), entry)),
            Lookup::Damaged(fault) => bail!("{fault}\nhint: `gelato run -f {}` rebuilds it", jobs[i].name),
            Lookup::Missing => bail!("`{}` has left the cache\n{hint}", jobs[i].name),
        };

        let dataset = jobs[chosen].inputs.get("dataset").map(|&i| verified(i)).transpose()?;
        let dataset = dataset.map(|(folder, entry)| (folder, entry.report.metrics.into()));
        let output = |entry: &Entry| entry.output.to_string();
        let provenance = Provenance {
            dataset: dataset.as_ref().map(|(folder, metrics)| (folder.as_path(), metrics)),
            hashes: plan
                .iter()
                .map(|(&i, planned)| (jobs[i].name.clone(), planned.entry.as_ref().map(output)))
                .collect(),
        };
        for (name, bytes) in export::bundle(&verified(chosen)?.0, provenance)? {
            let path = self.out.join(name);
            gelato_cache::replace(&path, &[&bytes]).context("cannot export")?;
            writeln!(std::io::stdout(), "wrote {}", path.display())?;
        }
        Ok(())
    }

    fn choose(&self, jobs: &[Job]) -> Result<String, Diagnostic> {
        let names: Vec<&str> =
            jobs.iter().filter(|job| job.kind.role == "policy").map(|job| &job.name[..]).collect();
        match (self.stage.as_deref(), &names[..]) {
            (Some(name), _) if names.contains(&name) => Ok(name.to_owned()),
            (Some(name), _) => {
                Err(Diagnostic::new(format!("there is no policy `{name}`")).suggest(name, names))
            }
            (None, [only]) => Ok((*only).to_owned()),
            (None, []) => Err(Diagnostic::new("the pipeline trains no policy")),
            (None, _) => {
                Err(Diagnostic::new(format!("there are several policies: `{}`", names.join("`, `")))
                    .hint("choose one with `--stage`"))
            }
        }
    }
}
