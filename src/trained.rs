//! A cached model or policy, to call on arrays.

use crate::results::choose;
use crate::{Error, Export, ExportOptions, Matrix, Paths, Pipeline, Prediction, Session};
use gelato_base::machine::thread_pool;
use gelato_base::monitor::Silent;
use gelato_control::{Dataset, Role};
use gelato_engine::kind::Supplied;
use gelato_engine::pipeline::Job;
use gelato_learn::imagine::Simulation;
use gelato_learn::policy::Policy;
use gelato_stages::export::model_bundle;
use gelato_stages::kinds::{Context, WithGoal};
use rayon::ThreadPool;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

/// A pool, and the process that has its threads. A forked child has none of them, so it starts one of its own.
struct Threads(Mutex<(u32, Arc<ThreadPool>)>);

impl Threads {
    fn new(count: usize) -> Result<Self, Error> {
        Ok(Self(Mutex::new((std::process::id(), Arc::new(thread_pool(count)?)))))
    }

    fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
        let pool = {
            let mut own = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if own.0 != std::process::id() {
                let fresh = (std::process::id(), Arc::new(thread_pool(1)?));
                // To drop the parent's would be to signal threads that are not here.
                std::mem::forget(std::mem::replace(&mut *own, fresh));
            }
            own.1.clone()
        };
        Ok(pool.install(work))
    }
}

/// A model with its penalty. Every array is in the data's units, with one row for each step.
pub struct TrainedModel {
    simulation: Simulation,
    description: Value,
    inputs: BTreeMap<String, Supplied>,
    threads: Threads,
}

/// A policy, which gives its mean action.
pub struct TrainedPolicy {
    policy: Policy,
    description: Value,
    threads: Threads,
}

/// The stage that prices steps: a penalty table, or an ensemble, which is its own.
fn priced_model(jobs: &[Job], stage: Option<&str>) -> Result<usize, Error> {
    let is_wanted = |job: &&Job| stage.is_none_or(|name| job.answers_to(name));
    let has_table = jobs.iter().filter(is_wanted).any(|job| job.kind.role == "penalty");
    let is_ensemble = |job: &Job| job.kind.role == "model" && job.settings["method"] == "ensemble";
    let role = if !has_table && jobs.iter().filter(is_wanted).any(is_ensemble) { "model" } else { "penalty" };
    choose(jobs, role, stage)
}

/// The names and the bounds of a dataset's columns.
fn columns(context: &Context, data: &Dataset) -> Result<Value, Error> {
    let (schema, coding) = (context.schema(data)?, &data.about.actions);
    Ok(json!({
        "obs_columns": schema.policy_inputs(data.about.history),
        "action_columns": schema.names_of(Role::Action),
        "action_low": coding.range().low,
        "action_high": coding.range().high,
        "action_levels": coding.actuators().into_iter().map(|actuator| actuator.levels).collect::<Vec<_>>(),
        "schema": schema,
        "limits": data.goal.limits.iter().map(|limit| &limit.text).collect::<Vec<_>>(),
        "reward_scale": data.about.reward_scale,
    }))
}

impl Session {
    /// The pipeline's cached model. `stage` names its penalty or its ensemble, where it has several.
    pub fn model(&self, pipeline: &Pipeline, stage: Option<&str>) -> Result<TrainedModel, Error> {
        let (_, context) = self.results(pipeline, priced_model(&pipeline.jobs, stage)?, "to call")?;
        TrainedModel::new(context, self.threads.current_num_threads())
    }

    /// That model as ONNX, with its guard and its description. `options.stage` names its penalty.
    pub fn export_model(&self, pipeline: &Pipeline, options: &ExportOptions) -> Result<Export, Error> {
        let job = priced_model(&pipeline.jobs, options.stage.as_deref())?;
        let (_, context) = self.results(pipeline, job, "to export")?;
        let files = self.threads.install(|| model_bundle(&context, options.guard_rows))?;
        Ok(Export::new(files, true))
    }

    /// The pipeline's cached policy, or that of the candidate or the stage called `stage`.
    pub fn policy(&self, pipeline: &Pipeline, stage: Option<&str>) -> Result<TrainedPolicy, Error> {
        let (_, context) = self.results(pipeline, choose(&pipeline.jobs, "policy", stage)?, "to call")?;
        let policy: Policy = context.input()?;
        let mut description = if context.has::<WithGoal>() {
            columns(&context, &context.input::<WithGoal>()?.0.seen_by(&policy)?)?
        } else {
            json!({})
        };
        if policy.regulates {
            description["regulates"] = true.into();
        }
        TrainedPolicy::new(policy, description, self.threads.current_num_threads())
    }
}

impl TrainedModel {
    /// From the folders and the metrics of a command's inputs, each by its role.
    #[doc(hidden)]
    pub fn of_inputs(inputs: impl IntoIterator<Item = (String, Supplied)>) -> Result<Self, Error> {
        let device = gelato_nn::host();
        let context = Context { inputs: inputs.into_iter().collect(), env: None, device, monitor: &Silent };
        Self::new(context, 1)
    }

    /// What [`of_inputs`](Self::of_inputs) would make it from.
    #[doc(hidden)]
    pub fn inputs(&self) -> &BTreeMap<String, Supplied> {
        &self.inputs
    }

    fn new(context: Context, threads: usize) -> Result<Self, Error> {
        let threads = Threads::new(threads)?;
        let simulation = threads.install(|| context.simulation())??;
        let description = columns(&context, &simulation.data)?;
        Ok(Self { simulation, description, inputs: context.inputs, threads })
    }

    fn call<T: Send>(&self, work: impl FnOnce(&Simulation) -> anyhow::Result<T> + Send) -> Result<T, Error> {
        self.threads.install(|| work(&self.simulation))?.map_err(Error::invalid)
    }

    /// Its `obs_columns`, `action_columns`, `action_low`, `action_high`, `action_levels`, `schema`, `limits` and `reward_scale`.
    pub fn description(&self) -> &Value {
        &self.description
    }

    /// The logged steps, under D4RL's names.
    pub fn transitions(&self) -> Vec<(&'static str, Matrix)> {
        gelato_programs::transitions(&self.simulation.data)
    }

    /// Each logged observation, and the steps of each logged episode among them.
    pub fn logged(&self) -> (&Matrix, Vec<std::ops::Range<usize>>) {
        (&self.simulation.data.logs.observations, self.simulation.data.logs.episodes())
    }

    /// The mean outcome of each step, with its penalty. Disturbances keep their values, unless `replayed` gives each
    /// row one of the [logged](Self::logged) steps to take their next ones from.
    pub fn predict(
        &self,
        observations: &Matrix,
        actions: &Matrix,
        replayed: Option<&[usize]>,
    ) -> Result<Prediction, Error> {
        self.call(|model| model.predict(observations, actions, replayed))
    }

    /// The point of each step in the latent space.
    pub fn codes(&self, observations: &Matrix, actions: &Matrix) -> Result<Matrix, Error> {
        self.call(|model| model.codes(observations, actions))
    }

    /// The Riemannian metric at each code. Each row holds one square matrix.
    pub fn metric(&self, codes: &Matrix) -> Result<Matrix, Error> {
        self.call(|model| model.metric(codes))
    }

    /// The shortest curve from each row of `from` to that of `to`, as `segments + 1` codes.
    pub fn geodesics(&self, from: &Matrix, to: &Matrix, segments: usize) -> Result<Paths, Error> {
        self.call(|model| model.geodesics(from, to, segments))
    }
}

impl TrainedPolicy {
    /// With 0 `threads`, it has one for each core.
    pub(crate) fn new(policy: Policy, description: Value, threads: usize) -> Result<Self, Error> {
        Ok(Self { policy, description, threads: Threads::new(threads)? })
    }

    pub(crate) fn inner(&self) -> &Policy {
        &self.policy
    }

    /// The same fields as [a model's](TrainedModel::description). A policy that was trained online has none.
    pub fn description(&self) -> &Value {
        &self.description
    }

    /// One action for each observation, which has all of `obs_columns`. It fails on one that the exported policy would hold on.
    pub fn act(&self, observations: &Matrix) -> Result<Matrix, Error> {
        let (given, width) = (observations.cols(), self.policy.standardiser.mean.len());
        if given != width {
            return Err(Error::invalid(format!(
                "the observations have {given} columns, and the policy takes {width}"
            ))
            .hint("its `obs_columns` name them, with any history and derived observations"));
        }
        let (actions, acted) = self.threads.install(|| self.policy.respond(observations))?;
        match acted.iter().position(|&acted| !acted) {
            Some(row) => Err(Error::invalid(format!(
                "row {row} of the observations is not finite, is too large, or leaves a limit without a value"
            ))),
            None => Ok(actions),
        }
    }
}
