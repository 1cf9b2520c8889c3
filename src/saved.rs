//! A result as one file, which acts, scores, explains and exports with no cache and no logs.
//!
//! It holds what an export does, and so no logged row. `cache/FORMAT.md` describes it.

mod archive;

use crate::results::{choose, find_candidate, nearest_by_role, scores};
use crate::verdict::Verdicts;
use crate::{Error, Export, ExportOptions, Pipeline, Scores, Session, TrainedPolicy};
use anyhow::Context as _;
use archive::Archive;
use gelato_base::arrays::Arrays;
use gelato_base::error::hinted;
use gelato_base::machine::thread_pool;
use gelato_engine::pipeline::Job;
use gelato_learn::policy::Policy;
use gelato_stages::score::{Files, Reference};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;

const POLICY: &str = "policy.safetensors";
const EXPORT: &str = "export/";
const SCORING: &str = "scoring/";

/// What a saved result says of its policy.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SavedSummary {
    /// The name of its candidate, or else of its stage.
    pub policy: String,
    /// `better` or `unproven`, if it was judged.
    pub verdict: Option<String>,
    /// That verdict, in one paragraph.
    pub explanation: Option<String>,
    /// The candidate that the run chose.
    pub chosen: Option<String>,
    /// Each candidate's judged return, with its interval and its own verdict.
    pub candidates: Vec<Value>,
    /// Whether it is exported only when it is asked for by its name, since it is not proven better than the logs.
    pub is_withheld: bool,
    /// What the user should know of its export.
    pub notes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    summary: SavedSummary,
    /// The policy's [description](TrainedPolicy::description).
    columns: Value,
    /// The names of the export's files, in their order.
    export: Vec<String>,
    can_score: bool,
}

/// One policy of a finished run, read from the file that [`Session::save`] wrote.
pub struct SavedResult {
    summary: SavedSummary,
    policy: TrainedPolicy,
    export: Export,
    reference: Option<Reference>,
}

impl Session {
    /// Writes the pipeline's cached policy, with its verdict and its guard, as one file. It gives any notes.
    pub fn save(
        &self,
        pipeline: &Pipeline,
        options: &ExportOptions,
        path: &Path,
    ) -> Result<Vec<String>, Error> {
        let jobs = &pipeline.jobs;
        let stage = choose(jobs, "policy", options.stage.as_deref())?;
        let (plan, _) = self.results(pipeline, stage, "to save")?;
        let ladder = jobs[stage].kind.chooses().then(|| Verdicts::read(jobs, stage, &plan)).transpose()?;
        let ladder = ladder.map(|verdicts| verdicts.ladder);
        let name = options.candidate.clone().or(ladder.as_ref().map(|ladder| ladder.chosen.clone()));
        let trained = name.as_ref().map_or(Ok(stage), |name| find_candidate(&jobs[stage], jobs, name))?;
        let scoring = self.scoring_files(pipeline, [trained, stage], options.guard_rows)?;

        let by_name = || self.export(pipeline, &ExportOptions { candidate: name.clone(), ..options.clone() });
        let (export, is_refused) = match self.export(pipeline, options) {
            Err(_) if name != options.candidate => (by_name()?, true),
            export => (export?, false),
        };
        let verdict = ladder.as_ref().and_then(|ladder| ladder.candidate(name.as_ref()?));
        let verdict = verdict.map(|own| own.verdict.to_string());
        let policy = self.policy(pipeline, Some(&jobs[trained].label()))?;
        let manifest = Manifest {
            summary: SavedSummary {
                policy: jobs[trained].name.clone(),
                is_withheld: is_refused || verdict.as_ref().is_some_and(|verdict| verdict != "better"),
                verdict,
                explanation: export.verdict.clone(),
                chosen: ladder.as_ref().map(|ladder| ladder.chosen.clone()),
                candidates: ladder
                    .iter()
                    .flat_map(|ladder| &ladder.candidates)
                    .map(|own| json!(own))
                    .collect(),
                notes: export.notes.clone(),
            },
            columns: policy.description().clone(),
            export: export.files.iter().map(|(name, _)| name.to_string()).collect(),
            can_score: scoring.is_some(),
        };
        let mut files = vec![(POLICY.to_owned(), policy.inner().arrays().into_bytes()?)];
        for (folder, own) in [(EXPORT, export.files), (SCORING, scoring.unwrap_or_default())] {
            files.extend(own.into_iter().map(|(name, bytes)| (format!("{folder}{name}"), bytes)));
        }
        crate::output::write(path, &archive::pack(&manifest, &files)?)?;
        Ok(export.notes)
    }

    /// The guard that scores for a policy, from the penalty nearest behind it, or else behind its choice.
    fn scoring_files(
        &self,
        pipeline: &Pipeline,
        policies: [usize; 2],
        most: usize,
    ) -> Result<Option<Files>, Error> {
        let jobs = &pipeline.jobs;
        let dataset = |job: usize| nearest_by_role(jobs, job).remove("dataset");
        let behind = policies.into_iter().flat_map(|job| pipeline.with_inputs(&[job]).into_iter().rev());
        let own = nearest_by_role(jobs, policies[0]).remove("penalty");
        let mut tables = own.into_iter().chain(behind.filter(|&job| jobs[job].kind.role == "penalty"));
        let Some(table) = tables.find(|&table| dataset(table) == dataset(policies[0])) else {
            return Ok(None);
        };

        let (plan, context) = self.results(pipeline, table, "to save")?;
        let nearest = nearest_by_role(jobs, table);
        let variance: &Job = &jobs[nearest["variance"]];
        let is_public =
            plan[&nearest["variance"]].entry.as_ref().and_then(|entry| entry.report.private) == Some(false);
        if !variance.traits().is_a_summary && !is_public {
            return Err(Error::invalid(format!(
                "`{}` is an `rbf` network, whose centres can be logged states, and a saved result holds none",
                variance.name
            ))
            .hint("use `method = \"mlp\"` there"));
        }
        let settings = &jobs[nearest["dataset"]].settings;
        Ok(self.threads.install(|| Reference::files(&context, settings, most))?)
    }
}

impl SavedResult {
    /// Reads the whole file, and checks every byte of what it holds. Nothing in it is run.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let archive = Archive::open(path)?;
        Self::read(&archive).map_err(|error| archive::damaged(path, &error))
    }

    fn read(archive: &Archive) -> anyhow::Result<Self> {
        let Manifest { summary, columns, export, can_score } = archive.manifest()?;
        let policy = Policy::read(&Arrays::from_bytes(archive.file(POLICY)?)?, &gelato_nn::host());
        let policy = TrainedPolicy::new(policy.with_context(|| format!("`{POLICY}`"))?, columns, 0)?;
        let file = |name: String| anyhow::Ok((archive.file(&format!("{EXPORT}{name}"))?, &*name.leak()));
        let files = export.into_iter().map(|name| file(name).map(|(bytes, name)| (name, bytes)));
        let mut export = Export::new(files.collect::<anyhow::Result<_>>()?, true);
        anyhow::ensure!(!export.files.is_empty(), "it has no export");
        (export.verdict, export.notes) = (summary.explanation.clone(), summary.notes.clone());
        let scoring = |name: &str| archive.file(&format!("{SCORING}{name}"));
        let reference = can_score.then(|| Reference::read(&scoring)).transpose()?;
        Ok(Self { summary, policy, export, reference })
    }

    /// Which policy it is, and its verdict.
    pub fn summary(&self) -> &SavedSummary {
        &self.summary
    }

    /// The policy, which acts as it did where it was saved.
    pub fn policy(&self) -> &TrainedPolicy {
        &self.policy
    }

    /// The files that [`Session::export`] gave. An unproven policy must be named as the `candidate`.
    pub fn export(&self, candidate: Option<&str>) -> Result<&Export, Error> {
        let SavedSummary { policy, explanation, is_withheld, .. } = &self.summary;
        match candidate {
            Some(other) if other != policy => {
                Err(Error::invalid(format!("the file holds `{policy}`, not `{other}`"))
                    .hint("save that candidate from the run"))
            }
            None if *is_withheld => {
                let details = explanation.as_deref().unwrap_or_default();
                let message = format!(
                    "`{policy}` is unproven, so it is not exported: keep the present controller\n{details}"
                );
                Err(hinted(message, format!("`--candidate {policy}` exports it, at your own risk")).into())
            }
            _ => Ok(&self.export),
        }
    }

    /// As [`Session::score`], but against the guard's centres, so no row has a `nearest` step.
    pub fn score(&self, data: &Path, errors: bool) -> Result<Scores, Error> {
        let reference = self.reference.as_ref().ok_or_else(|| {
            Error::invalid("this result has no guard to score with")
                .hint("that takes a pipeline with a `penalty` stage, and enough different steps to hide each")
        })?;
        thread_pool(0)?
            .install(|| scores(reference, data, errors, Some(self.policy.inner()), true, Vec::new()))
    }
}
