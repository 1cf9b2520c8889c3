//! Writing the pipeline of the next round.

use crate::results::{choose, nearest_by_role};
use crate::{Error, Pipeline, Session};
use anyhow::Context as _;
use serde::Deserialize;
use std::fs;
use std::path::{Path, PathBuf};
use toml::{Value, toml};

const INCUMBENT: &str = "incumbent";

/// What the next round starts from.
#[derive(Clone, Debug, Default)]
pub struct RoundOptions {
    /// The new logs.
    pub logs: Vec<PathBuf>,
    /// The export that is deployed, if one is.
    pub deployed: Option<PathBuf>,
}

impl Session {
    /// Writes a pipeline that extends this one with new logs, and gives its path. A folder of the same name holds copies of
    /// those, of the deployed policy and of this round's model, so that none changes under it.
    pub fn next_round(&self, pipeline: &Pipeline, options: &RoundOptions) -> Result<PathBuf, Error> {
        let (jobs, beside) = (&pipeline.jobs, |name: String| pipeline.file().with_file_name(name));
        let policy = choose(jobs, "policy", None)?;
        let roles = nearest_by_role(jobs, policy);
        let dataset = roles
            .get("dataset")
            .map(|&job| &jobs[job])
            .filter(|job| job.settings.get("source").is_some_and(|own| !own.is_null()));
        let dataset = dataset.ok_or_else(|| {
            Error::invalid("the pipeline reads no `source` to append logs to")
                .hint("`pipelines/rounds.toml` has rounds in a simulator")
        })?;
        let is_free =
            |name: &String| !beside(name.clone()).exists() && !beside(format!("{name}.toml")).exists();
        let name = (2..).map(|number| format!("round-{number}")).find(is_free).expect("some number is free");

        let here = std::path::absolute(pipeline.file()).map_err(anyhow::Error::from)?.with_file_name("");
        let earlier = Vec::<PathBuf>::deserialize(&dataset.settings["appended"])
            .or(PathBuf::deserialize(&dataset.settings["appended"]).map(|one| vec![one]));
        let relative =
            |path: PathBuf| path.strip_prefix(&here).unwrap_or(&path).to_string_lossy().into_owned();
        let mut appended: Vec<String> = earlier.unwrap_or_default().into_iter().map(relative).collect();
        let mut copies: Vec<(PathBuf, String)> = Vec::new();
        let mut copy = |from: PathBuf, to: String| {
            copies.push((from, to.clone()));
            format!("{name}/{to}")
        };
        for (number, log) in (1..).zip(&options.logs) {
            let file =
                log.file_name().unwrap_or_default().to_string_lossy().replace(['*', '?', '[', ']'], "_");
            appended.push(copy(log.clone(), if number == 1 { file } else { format!("{number}-{file}") }));
        }
        let mut stages =
            toml::Table::from_iter([(dataset.name.clone(), Value::from(toml! { appended = appended }))]);
        if let Some(export) = &options.deployed {
            if !jobs[policy].kind.chooses() {
                return Err(Error::invalid(
                    "the pipeline has no judge to compare with the deployed policy in",
                )
                .hint("extend `auto`"));
            }
            let (file, choice) = (
                copy(export.join("policy.safetensors"), format!("{INCUMBENT}.safetensors")),
                jobs[policy].name.clone(),
            );
            stages.insert(choice.clone(), toml! { incumbent = INCUMBENT }.into());
            stages
                .insert(INCUMBENT.into(), toml! { kind = "import" file = file candidate_of = choice }.into());
        }
        if let Some(&model) = roles.get("model")
            && let Ok((_, context)) = self.results(pipeline, model, "")
            && let weights = context.supplied("model")?.folder.join("model.safetensors")
            && weights.exists()
        {
            let file = copy(weights, "model.safetensors".into());
            stages.insert(jobs[model].name.clone(), toml! { start_from = file }.into());
        }
        if let Some((missing, _)) = copies.iter().find(|(from, _)| !from.is_file()) {
            return Err(Error::invalid(format!("there is no file `{}`", missing.display())));
        }

        let (folder, path) = (beside(name.clone()), beside(format!("{name}.toml")));
        let base = format!("./{}", pipeline.file().file_name().unwrap_or_default().to_string_lossy());
        let write = |folder: &Path| {
            fs::create_dir(folder)?;
            // Through memory, since a copy of a cached file would be read-only.
            copies.iter().try_for_each(|(from, to)| fs::write(folder.join(to), fs::read(from)?))?;
            fs::write(&path, toml! { extends = base stages = stages }.to_string())
        };
        write(&folder).with_context(|| format!("cannot write `{}`", folder.display()))?;
        Ok(path)
    }
}
