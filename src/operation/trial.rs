//! Planning a trial or a test signal, and reading a trial's log.

use super::trial_file::{self, FORMAT, TrialFile};
use crate::results::{choose, find_candidate, nearest_by_role};
use crate::verdict::Verdicts;
use crate::{Error, Pipeline, Session};
use anyhow::Context as _;
use gelato_base::arrays::stats;
use gelato_base::sampling::Seed;
use gelato_classical::System;
use gelato_control::{Dataset, Schema};
use gelato_evidence::trial::{Comparison, Control, Logged, settling_steps, test_signal};
use gelato_stages::export::{policy_sha256, signal_graph};
use gelato_stages::kinds::{LeftOut, TRIAL_COLUMNS, WithGoal, other_columns, read_run_log};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The least gain that a trial is planned for by default, as a share of the logs' reward.
const LEAST_GAIN: f64 = 0.1;

/// What to put on trial.
#[derive(Clone, Debug, Default)]
pub struct TrialOptions {
    /// The candidate to take in place of the chosen one.
    pub candidate: Option<String>,
    /// The gain to confirm, as a share of the old controller's reward. By default, the low end of the judged one.
    pub gain: Option<f64>,
    /// The plant's settling time. By default it is found from the logs.
    pub settling_steps: Option<usize>,
    /// Seeds the order of the blocks. By default it is new each time.
    pub seed: Option<u64>,
}

/// How to excite a plant.
#[derive(Clone, Debug, Default)]
pub struct SignalOptions {
    /// The share of its range that each actuator is stepped by. By default it follows from how far the logs move it.
    pub size: Option<f64>,
    /// The plant's settling time. By default it is found from the logs.
    pub settling_steps: Option<usize>,
    /// Seeds the signal. By default it is new each time.
    pub seed: Option<u64>,
}

/// What was planned or measured.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrialReport {
    /// The trial's file.
    pub file: PathBuf,
    /// As a paragraph.
    pub text: String,
    /// The same as JSON.
    pub figures: Value,
}

/// A pipeline's cached data.
struct Plant {
    job: usize,
    data: Dataset,
    schema: Schema,
}

fn seed(given: Option<u64>) -> Seed {
    Seed::new(
        given.unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64)),
    )
}

impl Session {
    fn plant(&self, pipeline: &Pipeline) -> Result<Plant, Error> {
        let policy = choose(&pipeline.jobs, "policy", None).ok();
        let job = policy.and_then(|policy| nearest_by_role(&pipeline.jobs, policy).remove("dataset"));
        let job = job.map_or_else(|| choose(&pipeline.jobs, "dataset", None), Ok)?;
        let (_, context) = self.results(pipeline, job, "for a trial")?;
        let WithGoal(data) = context.input()?;
        let schema = context.schema(&data)?;
        if !schema.named || data.logs.terminals() > 0 || data.about.deadline.is_some() {
            let error = Error::invalid(
                "a trial is for a plant that runs on, and these logs end by themselves or have no named columns",
            );
            return Err(error
                .hint("to compare policies on separate episodes, give each episode one of them at random"));
        }
        Ok(Plant { job, data, schema })
    }

    fn settling(&self, pipeline: &Pipeline, plant: &Plant) -> usize {
        let is_its_system = |job: &gelato_engine::pipeline::Job| {
            job.kind.role == "system" && job.inputs.get("dataset") == Some(&plant.job)
        };
        let system = || {
            let (_, context) =
                self.results(pipeline, pipeline.jobs.iter().position(is_its_system)?, "").ok()?;
            context.input::<Result<System, LeftOut>>().ok()?.ok()
        };
        settling_steps(&plant.data, system().as_ref())
    }

    /// A trial that has the next free number, and no blocks yet.
    fn new_trial(pipeline: &Pipeline, plant: &Plant) -> Result<(TrialFile, PathBuf), Error> {
        let number = trial_file::numbers(pipeline).last().map_or(1, |last| last + 1);
        let path = trial_file::path(pipeline, number);
        std::fs::create_dir_all(path.with_file_name("")).context("cannot make the folder `trials`")?;
        let trial = TrialFile {
            format: FORMAT,
            number,
            candidate: None,
            policy: None,
            incumbent: None,
            measured: None,
            comparison: None,
            other_columns: other_columns(&pipeline.jobs[plant.job].settings, &plant.schema),
            schema: plant.schema.clone(),
            blocks: Vec::new(),
        };
        Ok((trial, path))
    }

    /// Plans a randomised trial of the cached policy against the present controller, and writes it into `trials/`.
    pub fn plan_trial(&self, pipeline: &Pipeline, options: &TrialOptions) -> Result<TrialReport, Error> {
        let (jobs, plant) = (&pipeline.jobs, self.plant(pipeline)?);
        let stage = choose(jobs, "policy", None)?;
        let named =
            options.candidate.as_deref().map(|name| find_candidate(&jobs[stage], jobs, name)).transpose()?;
        let finished = self.results(pipeline, stage, "for a trial");
        let ladder = match finished {
            Ok((plan, _)) => Verdicts::of(jobs, stage, &plan).map(|own| own.ladder),
            Err(error) if named.is_none() => return Err(error),
            Err(_) => None,
        };
        let of_name = |name: &str| find_candidate(&jobs[stage], jobs, name);
        let job = named.map_or_else(|| ladder.as_ref().map_or(Ok(stage), |own| of_name(&own.chosen)), Ok)?;
        let incumbent = jobs[stage].settings.get("incumbent").and_then(Value::as_str);
        let name = &jobs[job].name;
        if incumbent == Some(name) {
            return Err(Error::invalid(format!("`{name}` is deployed already"))
                .hint("name another with `--candidate`"));
        }
        let sha256 = |job: usize| {
            Ok::<_, Error>(policy_sha256(&self.results(pipeline, job, "for a trial")?.1.input()?)?)
        };

        // Gains are shares of the old controller's reward, which for an incumbent only the judge knows.
        let logged = stats::mean(plant.data.baseline_logs().rewards.iter().copied());
        let judged = |name: &str| {
            ladder
                .as_ref()
                .and_then(|own| Some((own.candidate(name)?, own.evidence.mean_steps)))
                .filter(|own| own.1 > 0.0)
        };
        let old = incumbent.and_then(judged).map_or(logged, |(own, steps)| own.judged_return / steps);
        let least = judged(name).map_or(0.0, |(own, steps)| own.judged_return_low / steps - old);
        let gain = options.gain.map_or(least.max(LEAST_GAIN * old.abs()), |share| share * old.abs());
        let settling = options.settling_steps.unwrap_or_else(|| self.settling(pipeline, &plant));
        let comparison = Comparison::plan(&plant.data, settling, gain).map_err(Error::invalid)?;

        let (policy, incumbent_sha256) =
            (sha256(job)?, incumbent.map(|name| sha256(of_name(name)?)).transpose()?);
        let (mut trial, file) = Self::new_trial(pipeline, &plant)?;
        trial.blocks =
            comparison.blocks(incumbent.map_or(Control::Plant, |_| Control::Incumbent), seed(options.seed));
        let Comparison { block_steps, planned_pairs, .. } = comparison;
        let [planned, most] = [2 * planned_pairs, trial.blocks.len()].map(|blocks| blocks * block_steps);
        let text = format!(
            "Trial {} compares `{name}` with {}, in pairs of blocks in a random order. A block lasts {}, of which the first {settling} \
             let the plant settle. A gain of {:.0}% should be confirmed after {planned_pairs} pairs, or {}. The trial ends after {}.",
            trial.number,
            incumbent.map_or("the plant's own controller".to_owned(), |name| format!("`{name}`")),
            trial.span(block_steps),
            100.0 * gain / old.abs(),
            trial.span(planned),
            trial.span(most),
        );
        (trial.candidate, trial.policy, trial.incumbent, trial.comparison) =
            (Some(name.clone()), Some(policy), incumbent_sha256, Some(comparison));
        trial.write(&file)?;
        let figures = json!({"trial": trial.number, "settling_steps": settling, "block_steps": block_steps, "planned_pairs": planned_pairs, "planned_steps": planned, "steps": most});
        Ok(TrialReport { file, text, figures })
    }

    /// Designs a test of what the actions do, for logs that cannot tell, and writes it into `trials/`.
    pub fn plan_signal(&self, pipeline: &Pipeline, options: &SignalOptions) -> Result<TrialReport, Error> {
        let plant = self.plant(pipeline)?;
        let settling = options.settling_steps.unwrap_or_else(|| self.settling(pipeline, &plant));
        let (mut trial, file) = Self::new_trial(pipeline, &plant)?;
        trial.blocks =
            test_signal(&plant.data, settling, options.size.map(|share| share as f32), seed(options.seed));
        crate::output::write(&file.with_extension("onnx"), &signal_graph(&plant.data))?;
        trial.write(&file)?;
        let (steps, sizes) = (
            trial.blocks.iter().map(|own| own.steps).sum(),
            trial.blocks[0].offsets.iter().map(|own| own.abs()),
        );
        let each = plant.schema.names().actions.into_iter().zip(sizes.clone());
        let text = format!(
            "Trial {} is a test signal of {}. It steps {} up or down, {} times, and the plant's own controller acts in between. \
             A step keeps the built-in limits, and ends early if another is broken or a reading strays far from the logs.",
            trial.number,
            trial.span(steps),
            Vec::from_iter(
                each.map(|(name, size)| format!("`{name}` by {}", stats::significant(size.into())))
            )
            .join(" and "),
            trial.blocks.len() / 2,
        );
        Ok(TrialReport {
            file,
            text,
            figures: json!({"trial": trial.number, "steps": steps, "sizes": Vec::from_iter(sizes)}),
        })
    }

    /// Measures the gain in a run's `log`, and keeps that in the trial's file. By default the trial is the latest.
    pub fn read_trial(
        &self,
        pipeline: &Pipeline,
        log: &Path,
        number: Option<usize>,
    ) -> Result<TrialReport, Error> {
        let file = trial_file::path(pipeline, number.or(trial_file::numbers(pipeline).pop()).unwrap_or(1));
        let (mut trial, Plant { job, data, schema }) = (TrialFile::read(&file)?, self.plant(pipeline)?);
        let Some(comparison) = &trial.comparison else {
            return Err(Error::invalid(format!(
                "trial {} is a test signal, which compares nothing",
                trial.number
            ))
            .hint("`gelato round` learns from its log"));
        };
        if trial.schema.names() != schema.names() {
            return Err(Error::invalid(format!(
                "trial {} was planned for other columns than the pipeline has",
                trial.number
            )));
        }
        let (logs, marks) = read_run_log(log, &pipeline.jobs[job].settings, &data, &schema, &TRIAL_COLUMNS)?;
        let logged = |row: &[f32]| Logged {
            block: (row[1] as usize).checked_sub(1).filter(|_| row[0] == trial.number as f32),
            control: row[2] as u8,
            alarm: row[3] as u8,
        };
        let logged: Vec<Logged> = marks.iter().map(logged).collect();
        if logged.iter().all(|own| own.block.is_none()) {
            let error = Error::invalid(format!("`{}` has no step of trial {}", log.display(), trial.number));
            return Err(error.hint("the runner plays a trial when it has `--trial` and `--write`"));
        }
        trial.measured = Some(comparison.measure(&trial.blocks, &logs, &logged, &data.goal.limits)?);
        trial.write(&file)?;
        Ok(TrialReport { file, text: trial.finding().unwrap_or_default(), figures: json!(trial.measured) })
    }
}
