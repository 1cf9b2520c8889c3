//! From a pipeline file and its overrides to jobs.

pub mod bundled;
mod diagnostic;
mod graph;
mod layer;
mod resolve;
mod stage;
mod top;

pub use diagnostic::{Diagnostic, Place};
pub use top::{Top, Wiring};

use crate::job::Job;
use gelato_stages::data::Spec;
use gelato_stages::envs::Env;
use gelato_stages::kinds::Facts;
use gelato_stages::nn::DeviceKind;
use gelato_stages::settings::{Problem, Settings, Values};
use resolve::Resolved;
use stage::Declared;
use std::path::Path;

/// A pipeline whose settings and graph are valid.
pub struct Pipeline {
    /// Each after all that it reads.
    pub jobs: Vec<Job>,
    stages: Vec<Declared>,
    top: Resolved,
    env: Option<Env>,
}

impl Pipeline {
    /// Each override is the flag that gave it, and its `key=value`.
    pub fn load(file: &Path, overrides: &[(&str, String)]) -> Result<Self, Diagnostic> {
        let mut layers = layer::read(file)?;
        let files = layers.len();
        for (flag, text) in overrides {
            layers.push(layer::from_flag(flag, text)?);
        }
        let (fields, given) = (Top::fields(), layers.iter().map(|layer| &layer.top[..]).collect::<Vec<_>>());
        let elsewhere = |name: &str| {
            let near = ["extends", "stages"]
                .into_iter()
                .find(|word| *word != name && strsim::jaro_winkler(word, &name.to_lowercase()) > 0.9);
            near.map(|word| format!("did you mean `{word}`?")).or_else(|| stage::home(name))
        };
        let top = resolve::resolve(
            &fields.iter().collect::<Vec<_>>(),
            &given,
            &Values::new(),
            "at the top level",
            &elsewhere,
        )?;
        let settings = Top::from_values(&top.values);

        let (stages, removed): (Vec<_>, Vec<_>) =
            stage::declare(&layers, files, &top.values)?.into_iter().partition(|stage| stage.wiring.enabled);
        if stages.is_empty() {
            return Err(Diagnostic::new(format!("`{}` has no stages", file.display()))
                .hint("begin it with `extends = \"gelato\"`"));
        }
        let origins: Vec<_> =
            stages.iter().flat_map(|stage| (stage.kind.origins)(&stage.settings.values)).collect();
        let env = settings.env(&origins).map_err(|Problem { setting, message }| {
            Diagnostic::new(message).at(top.places.get(setting).unwrap_or(stages[0].place_of("source")))
        })?;
        let inputs = graph::connect(&stages, &removed, env.as_ref())?;
        let job = |(stage, inputs): (&Declared, _)| {
            Job::new(
                stage.name.clone(),
                stage.kind,
                stage.settings.values.clone(),
                inputs,
                env.as_ref(),
                settings.device,
            )
        };
        Ok(Self { jobs: stages.iter().zip(inputs).map(job).collect(), stages, top, env })
    }

    pub fn env_name(&self) -> Option<String> {
        self.env.as_ref().map(|env| env.id.to_string())
    }

    /// The job that a command's argument names.
    pub fn find(&self, name: &str) -> Result<usize, Diagnostic> {
        let names = || self.jobs.iter().map(|job| &job.name[..]);
        names()
            .position(|own| own == name)
            .ok_or_else(|| Diagnostic::new(format!("there is no stage `{name}`")).suggest(name, names()))
    }

    /// The named jobs and all that they read, in order. With no names, every job.
    pub fn select(&self, names: &[String]) -> Result<Vec<usize>, Diagnostic> {
        let named = names.iter().map(|name| self.find(name)).collect::<Result<Vec<_>, _>>()?;
        Ok(if names.is_empty() { (0..self.jobs.len()).collect() } else { self.with_inputs(&named) })
    }

    /// Some jobs and all that they read, in order.
    pub fn with_inputs(&self, jobs: &[usize]) -> Vec<usize> {
        let mut wanted = vec![false; self.jobs.len()];
        jobs.iter().for_each(|&i| wanted[i] = true);
        for (i, job) in self.jobs.iter().enumerate().rev() {
            if wanted[i] {
                job.inputs.values().for_each(|&input| wanted[input] = true);
            }
        }
        (0..wanted.len()).filter(|&i| wanted[i]).collect()
    }

    /// Runs the checks of the selected jobs, which may read the headers of data files.
    pub fn check(&self, selected: &[usize]) -> Result<(), Diagnostic> {
        self.check_knowing(selected, None)
    }

    /// The same, with the simulator's shapes standing in where the data's are not known.
    pub fn check_knowing(&self, selected: &[usize], simulator: Option<&Spec>) -> Result<(), Diagnostic> {
        let mut specs: Vec<Option<Spec>> = vec![None; self.jobs.len()];
        for &i in selected {
            let job = &self.jobs[i];
            let upstream = job.inputs.values().find_map(|&input| specs[input].clone());
            let own = (job.kind.check)(
                &job.settings,
                Facts { env: self.env.as_ref(), spec: upstream.as_ref().or(simulator) },
            );
            specs[i] = own.map_err(|problem| self.blame(i, problem))?.or(upstream);
        }
        Ok(())
    }

    /// Refuses a device that this build or this machine lacks.
    pub fn check_device(&self, job: usize) -> Result<(), Diagnostic> {
        let device = self.jobs[job].device.unwrap_or(DeviceKind::Cpu);
        device.open().map(drop).map_err(|error| self.blame(job, Problem::new("device", error.to_string())))
    }

    fn blame(&self, job: usize, Problem { setting, message }: Problem) -> Diagnostic {
        let stage = &self.stages[job];
        Diagnostic::new(format!("stage `{}`: {message}", stage.name)).at(self
            .top
            .places
            .get(setting)
            .unwrap_or(stage.place_of(setting)))
    }
}
