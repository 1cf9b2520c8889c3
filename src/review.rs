//! Reviewing a choice of policy from its cached results.

use crate::operation::record;
use crate::results::find_candidate;
use crate::verdict::Verdicts;
use crate::{Error, Pipeline, Session};
use gelato_cache::Entry;
use gelato_control::{Controller, Schema};
use gelato_engine::pipeline::Job;
use gelato_engine::plan::{Outcomes, refresh};
use gelato_evidence::Ladder;
use gelato_evidence::judge::Judging;
use gelato_evidence::review::{OneStep, Review, Reviewed, Subject};
use gelato_learn::imagine::{Checks, ModelPlant};
use gelato_learn::model::Dynamics;
use gelato_learn::policy::Policy;
use gelato_stages::export::policy_sha256;
use gelato_stages::kinds::{Artifact, Model, WithGoal};
use itertools::Itertools;

/// What to review.
#[derive(Clone, Debug, Default)]
pub struct ReviewOptions {
    /// The choice's stage, where the pipeline has several.
    pub stage: Option<String>,
    /// The candidate to review in place of the chosen one.
    pub candidate: Option<String>,
}

impl Session {
    /// The evidence for and against the pipeline's chosen policy. It trains nothing, and takes seconds.
    ///
    /// Beside that policy are the candidate that is judged highest, and the clone of the logs.
    pub fn review(&self, pipeline: &Pipeline, options: &ReviewOptions) -> Result<Review, Error> {
        let choice = find_choice(&pipeline.jobs, options.stage.as_deref())?;
        self.review_job(pipeline, choice, options.candidate.as_deref())
    }

    pub(crate) fn review_job(
        &self,
        pipeline: &Pipeline,
        choice: usize,
        candidate: Option<&str>,
    ) -> Result<Review, Error> {
        let jobs = &pipeline.jobs;
        candidate.map(|name| find_candidate(&jobs[choice], jobs, name)).transpose()?;
        let (mut plan, context) = self.results(pipeline, choice, "to review")?;
        refresh(jobs, &mut plan);
        let verdicts = Verdicts::read(jobs, choice, &plan)?;
        let (store, device) = (self.read_only()?, &context.device);
        let folder = |job: usize| store.files(entry(&plan, job).recipe.key());

        let mut policies = Vec::new();
        let mut trained_in = None;
        for name in reviewed(&verdicts.ladder, candidate) {
            let job = find_candidate(&jobs[choice], jobs, name)?;
            let reviewed = Reviewed {
                name: name.to_owned(),
                explanation: verdicts.explain(name).unwrap_or_default(),
                output: entry(&plan, job).output.to_string(),
            };
            policies.push((
                reviewed,
                Box::new(Policy::load(&folder(job), device)?) as Box<dyn Controller + Send>,
            ));
            trained_in = trained_in.or(jobs[job].inputs.get(Model::ROLE));
        }
        let inputs = &jobs[choice].inputs;
        let trained_in =
            trained_in.or_else(|| inputs.values().find_map(|&job| jobs[job].inputs.get(Model::ROLE)));
        // A model of other data has held out other steps, and may have other columns.
        let trained_in =
            trained_in.filter(|&&model| jobs[model].inputs.get(WithGoal::ROLE) == inputs.get(WithGoal::ROLE));
        let model = trained_in.map(|&job| Model::load(&folder(job), device)).transpose()?;
        let model = model.as_ref().map(|model| match model {
            Model::Latent(model) => &**model as &dyn Dynamics,
            Model::Ensemble(ensemble) => ensemble,
        });

        let dataset = inputs[WithGoal::ROLE];
        let WithGoal(data) = &WithGoal::load(&folder(dataset), device)?;
        let schema = &Schema::stored(data, &entry(&plan, dataset).report.metrics);
        let judge = &Judging::load(&folder(inputs[Judging::ROLE]), device)?;
        let reward = jobs[dataset].settings.get("reward").and_then(|text| text.as_str()).map(str::to_owned);
        let checks = &Checks::new(data, device);
        let model = model.map(|model| {
            Box::new(move |now: &_, actions: &_, _| {
                ModelPlant::new(data, model, checks).readings(now, actions)
            }) as OneStep
        });
        let subject = Subject { data, schema, judge, model, ladder: &verdicts.ladder, policies, reward };
        let mut review = self.threads.install(|| Review::new(subject))?;
        let policy =
            Policy::load(&folder(find_candidate(&jobs[choice], jobs, &review.policies[0].name)?), device)?;
        review.record = record(pipeline, &plan, dataset, &policy_sha256(&policy)?)?;
        Ok(review)
    }
}

fn entry(plan: &Outcomes, job: usize) -> &Entry {
    plan[&job].entry.as_ref().expect("every result was found in the cache")
}

/// The names of the policy under review, of the one that is judged highest, and of the clone.
fn reviewed<'a>(ladder: &'a Ladder, candidate: Option<&'a str>) -> impl Iterator<Item = &'a str> {
    let highest = ladder.best_judged();
    let others = [highest.filter(|_| candidate.is_none()), ladder.candidate(&ladder.evidence.clone)];
    let others = others.into_iter().flatten().map(|own| &own.name[..]);
    std::iter::once(candidate.unwrap_or(&ladder.chosen)).chain(others).unique()
}

fn find_choice(jobs: &[Job], stage: Option<&str>) -> Result<usize, Error> {
    let choices = jobs.iter().positions(|job| job.kind.chooses()).collect_vec();
    let wanted = choices.iter().filter(|&&i| stage.is_none_or(|name| jobs[i].answers_to(name))).collect_vec();
    match (&wanted[..], stage) {
        ([only], _) => Ok(**only),
        ([], Some(name)) if !choices.is_empty() => {
            Err(Error::invalid(format!("there is no choice `{name}`"))
                .suggest(name, choices.iter().map(|&i| &jobs[i].name[..]).unique()))
        }
        ([], _) => Err(no_choice()),
        _ => Err(Error::invalid(format!("{} stages choose a policy", wanted.len()))
            .hint("name one stage, or pin the swept settings")),
    }
}

pub(crate) fn no_choice() -> Error {
    Error::invalid("the pipeline chooses no policy, so there is none to review")
        .hint("a pipeline that extends `auto` has a judge and candidates")
}
