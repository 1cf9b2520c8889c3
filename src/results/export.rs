//! Which policy is exported, and with which guard.

use super::{candidates, choose, find_candidate, nearest_by_role};
use crate::operation::record;
use crate::verdict::Verdicts;
use crate::{Error, Pipeline, Session};
use gelato_base::error::hinted;
use gelato_base::settings::Settings;
use gelato_engine::pipeline::Job;
use gelato_engine::plan::{Outcomes, outdated_note};
use gelato_evidence::judge::{Assessment, Judging};
use gelato_evidence::{Assessed, Candidate, Rule, Verdict};
use gelato_stages::export;
use gelato_stages::kinds::{ASSESSMENTS, Artifact, Context, LeftOut};
use itertools::Itertools;
use std::path::{Path, PathBuf};

const UNFINISHED: &str = "only some candidates have been judged so far; `gelato run` goes on with the others";

/// What to export.
#[derive(Clone, Debug)]
pub struct ExportOptions {
    /// The policy's stage, where the pipeline has several.
    pub stage: Option<String>,
    /// The candidate to take in place of the chosen one, whatever its verdict.
    pub candidate: Option<String>,
    /// The most centres of clusters of logged steps that the guard holds and searches.
    pub guard_rows: usize,
}

impl Default for ExportOptions {
    fn default() -> Self {
        Self { stage: None, candidate: None, guard_rows: 20_000 }
    }
}

/// A policy, ready to be deployed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// The name and the contents of each file. The last describes the others.
    pub files: Vec<(&'static str, Vec<u8>)>,
    /// Whether it is proven better than the logs, in one paragraph. Only a policy that was judged has one.
    pub verdict: Option<String>,
    /// What the user should know of them.
    pub notes: Vec<String>,
}

impl Export {
    /// Writes all its files into `folder` in place of an earlier export, or else none, and gives their paths.
    /// Files that gelato did not write are left as they are.
    pub fn write(&self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        super::folder::write(folder, &self.files).map_err(|error| error.context("cannot export"))?;
        Ok(self.files.iter().map(|(name, _)| folder.join(name)).collect())
    }

    /// The export of these files. It has a note if it has no guard, although it rests on a penalty table.
    pub(crate) fn new(files: Vec<(&'static str, Vec<u8>)>, has_table: bool) -> Self {
        let note = match has_table {
            true => "the logs have too few different steps to hide each among others, so there is no guard",
            false => "this policy was trained with no penalty table, so it has no guard",
        };
        let has_guard = files.iter().any(|(name, _)| *name == "guard.onnx");
        Self { files, verdict: None, notes: Vec::from_iter((!has_guard).then(|| note.to_owned())) }
    }
}

impl Session {
    /// The pipeline's cached policy as ONNX and safetensors, with its guard and its description.
    ///
    /// It fails where no candidate is proven better than the logs, unless `options` name one.
    pub fn export(&self, pipeline: &Pipeline, options: &ExportOptions) -> Result<Export, Error> {
        let jobs = &pipeline.jobs;
        let stage = choose(jobs, "policy", options.stage.as_deref())?;
        let named =
            options.candidate.as_deref().map(|name| find_candidate(&jobs[stage], jobs, name)).transpose()?;
        let (mut plan, mut context, so_far) = match self.results(pipeline, stage, "to export") {
            Ok((plan, context)) => (plan, context, None),
            Err(error) => self.verdicts_so_far(pipeline, stage).ok_or(error)?,
        };
        let is_finished = so_far.is_none();

        // The stage that trained the policy, and the choice that judged it.
        let (mut trained, mut choice, mut verdicts) = (named.unwrap_or(stage), stage, None);
        if jobs[stage].kind.chooses() {
            let own = so_far.map_or_else(|| Verdicts::read(jobs, stage, &plan), Ok)?;
            if named.is_none() {
                check_proven(&own)
                    .map_err(|error| if is_finished { error } else { error.hint(UNFINISHED) })?;
                trained = find_candidate(&jobs[stage], jobs, &own.ladder.chosen)?;
            }
            verdicts = Some(own);
        } else if let Ok(only) = choices_among(jobs, stage).exactly_one() {
            choice = only;
            let finished = self.results(pipeline, choice, "to export").ok();
            verdicts = finished.and_then(|(plan, _)| Verdicts::of(jobs, choice, &plan));
        }
        if trained != stage {
            let own;
            (own, context) = self.results(pipeline, trained, "to export")?;
            // A choice rests on all its candidates, and one that is named does not.
            plan = if named.is_some() || !is_finished { own } else { plan };
        }
        let table = guard_table(jobs, trained, verdicts.is_some().then_some(choice));
        let table = table.map(|table| self.results(pipeline, table, "to export"));
        let table = table.filter(|found| is_finished || found.is_ok()).transpose()?;
        let (table_plan, table) = table.unzip();
        plan.extend(table_plan.into_iter().flatten());

        let judge = jobs[choice].inputs.get(Judging::ROLE).filter(|_| jobs[choice].kind.chooses());
        let judge = judge.and_then(|&judge| self.results(pipeline, judge, "to export").ok());
        let judge: Option<Judging> = judge.map(|(_, context)| context.input()).transpose()?;

        let mut fields = verdicts.and_then(|all| all.fields(&jobs[trained].name)).unwrap_or_default();
        let verdict = fields.get("explanation").and_then(|text| text.as_str()).map(str::to_owned);
        if let Some(&dataset) = nearest_by_role(jobs, trained).get("dataset") {
            let record = record(pipeline, &plan, dataset, &export::policy_sha256(&context.input()?)?)?;
            fields.insert("record".into(), serde_json::json!(record));
        }
        let hashes = hashes(jobs, &plan);
        let bundle =
            || export::bundle(&context, table.as_ref(), judge.as_ref(), hashes, fields, options.guard_rows);
        let mut export = Export { verdict, ..Export::new(self.threads.install(bundle)?, table.is_some()) };
        export.notes.extend(outdated_note(jobs, &plan));
        export.notes.extend((!is_finished).then(|| UNFINISHED.to_owned()));
        Ok(export)
    }

    /// The verdicts on those candidates of an unfinished choice that have been judged in an identified plant, with the
    /// results behind one of them.
    fn verdicts_so_far(
        &self,
        pipeline: &Pipeline,
        choice: usize,
    ) -> Option<(Outcomes, Context<'static>, Option<Verdicts>)> {
        let (mut assessed, mut last) = (Vec::new(), None);
        for (slot, &job) in &pipeline.jobs[choice].inputs {
            let Some((_, name)) = ASSESSMENTS.member(slot) else { continue };
            let Ok((plan, context)) = self.results(pipeline, job, "to export") else { continue };
            if let Ok(Ok(assessment @ Assessment { is_replayed: true, .. })) =
                context.input::<Result<_, LeftOut>>()
            {
                assessed.push(Assessed { name, assessment, dropped: false });
                last = Some((plan, context));
            }
        }
        let rule = Rule::from_values(&pipeline.jobs[choice].settings);
        let (plan, context) = last.filter(|_| rule.finds_incumbent(&assessed))?;
        let dataset = &context.supplied("dataset").ok()?.metrics;
        let verdicts = Verdicts::new(
            rule.decide_replays(&assessed, dataset.get("history")?.as_u64()? as usize),
            dataset,
        )?;
        Some((plan, context, Some(verdicts)))
    }
}

fn check_proven(verdicts: &Verdicts) -> Result<(), Error> {
    let ladder = &verdicts.ladder;
    let (why, details) = match (ladder.verdict, ladder.evidence.judge_agrees) {
        (Verdict::Better, true) => return Ok(()),
        (Verdict::Better, false) => (
            "the judge failed its own check",
            "An earlier release stored this verdict. `gelato run` judges the candidates again.".to_owned(),
        ),
        (Verdict::Unproven, _) => {
            ("the verdict is `unproven`", verdicts.explain(&ladder.chosen).unwrap_or_default())
        }
    };
    if let Some(Candidate { name, .. }) = ladder.best_proven() {
        let message = format!("{why}, so the chosen policy is not exported\n{details}");
        return Err(
            hinted(message, format!("`--candidate {name}` exports the best one that is proven")).into()
        );
    }
    let names = ladder.candidates.iter().map(|candidate| &candidate.name).join("`, `");
    let message = format!("{why}, so no controller is exported: keep the present one\n{details}");
    Err(hinted(message, format!("`--candidate NAME` exports any of `{names}`, at your own risk")).into())
}

/// The choices that have this job as a candidate.
fn choices_among(jobs: &[Job], candidate: usize) -> impl Iterator<Item = usize> {
    jobs.iter().positions(move |job| job.kind.chooses() && candidates(job).contains(&candidate))
}

/// The penalty table that guards a policy: the one that it was trained with. A candidate that rests on no model,
/// such as a clone, borrows that of the first of its rivals on the same dataset.
fn guard_table(jobs: &[Job], policy: usize, choice: Option<usize>) -> Option<usize> {
    let own = nearest_by_role(jobs, policy);
    let rivals =
        choice.filter(|_| !own.contains_key("model")).into_iter().flat_map(|job| candidates(&jobs[job]));
    let tables =
        [policy].into_iter().chain(rivals).filter_map(|job| nearest_by_role(jobs, job).remove("penalty"));
    tables.into_iter().find(|&table| nearest_by_role(jobs, table).get("dataset") == own.get("dataset"))
}

fn hashes(jobs: &[Job], plan: &Outcomes) -> serde_json::Value {
    let hash = |i: &usize| Some((jobs[*i].name.clone(), plan[i].entry.as_ref()?.output.to_string()));
    plan.keys().filter_map(hash).collect()
}
