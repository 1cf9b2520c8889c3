//! From a pipeline file and its overrides to jobs.

pub mod bundled;
mod diagnostic;
mod document;
mod graph;
mod inherit;
mod layer;
mod resolve;
mod stage;
mod sweep;
mod top;
mod variant;

pub use diagnostic::{Diagnostic, Place};
pub use top::{Layout, Top, Wiring};

use crate::job::{Job, shown};
use gelato_stages::data::Spec;
use gelato_stages::kinds::Facts;
use gelato_stages::nn::DeviceKind;
use gelato_stages::settings::{Problem, Values};
use itertools::Itertools;
use rayon::prelude::*;
use stage::Declared;
use std::collections::hash_map::{Entry, HashMap};
use std::path::Path;
use sweep::Sweep;
use variant::Shared;

/// A pipeline whose settings and graph are valid. A plain file is a sweep of one variant.
pub struct Pipeline {
    /// Each after all that it reads. A stage that several variants share is one job.
    pub jobs: Vec<Job>,
    pub variants: Vec<Variant>,
    pub layout: Layout,
    /// Where each job was written, and the first variant that has it.
    sources: Vec<(Declared, usize)>,
}

pub struct Variant {
    /// Its value on each axis.
    pub values: Values,
    pub jobs: Vec<usize>,
    shared: Shared,
}

impl Pipeline {
    /// Each override is the flag that gave it, and its `key=value`.
    pub fn load(file: &Path, overrides: &[(&str, String)]) -> Result<Self, Diagnostic> {
        let mut layers = inherit::read(file)?;
        for (flag, text) in overrides {
            layers.push(layer::from_flag(flag, text)?);
        }
        let layout = variant::layout(&layers)?;
        let sweep = Sweep::new(layers)?;
        let variants: Vec<_> = sweep.variants().collect();
        let resolved: Vec<_> = variants.par_iter().map(|(_, layers)| variant::stages(layers)).collect();
        let (mut pipeline, mut known) =
            (Self { jobs: Vec::new(), variants: Vec::new(), sources: Vec::new(), layout }, HashMap::new());
        for ((values, layers), resolved) in variants.into_iter().zip(resolved) {
            let (shared, stages) = resolved?;
            let mut jobs: Vec<usize> = Vec::new();
            for (stage, inputs) in stages {
                let inputs = inputs.into_iter().map(|(role, input)| (role, jobs[input])).collect();
                let job = Job::new(
                    stage.name.clone(),
                    stage.kind,
                    stage.settings.values.clone(),
                    inputs,
                    shared.env.as_ref(),
                    shared.device,
                );
                jobs.push(match known.entry(job.identity()) {
                    Entry::Occupied(equal) => *equal.get(),
                    Entry::Vacant(new) => {
                        pipeline.jobs.push(Job { request: variant::request(&layers, stage.kind)?, ..job });
                        pipeline.sources.push((stage, pipeline.variants.len()));
                        *new.insert(pipeline.jobs.len() - 1)
                    }
                });
            }
            pipeline.variants.push(Variant { values, jobs, shared });
        }
        if pipeline.jobs.is_empty() {
            return Err(Diagnostic::new(format!("`{}` has no stages", file.display()))
                .hint("begin it with `extends = \"gelato\"`"));
        }
        pipeline.label_jobs();
        Ok(pipeline)
    }

    /// Gives each job the swept values that it depends on: those of the axes on which it does not
    /// serve every value.
    fn label_jobs(&mut self) {
        for axis in self.variants[0].values.keys() {
            let mut served = vec![Vec::new(); self.jobs.len()];
            for variant in &self.variants {
                variant.jobs.iter().for_each(|&job| served[job].push(&variant.values[axis]));
            }
            let count = self.variants.iter().map(|variant| &variant.values[axis]).unique().count();
            for (job, served) in self.jobs.iter_mut().zip(served) {
                match served.into_iter().unique().collect::<Vec<_>>()[..] {
                    ref all if all.len() == count => None,
                    [only] => job.variant.insert(axis.clone(), only.clone()),
                    ref some => job
                        .variant
                        .insert(axis.clone(), some.iter().map(|value| shown(value)).join(" or ").into()),
                };
            }
        }
    }

    pub fn env_names(&self) -> Vec<Option<String>> {
        self.variants
            .iter()
            .map(|variant| variant.shared.env.as_ref().map(|env| env.id.to_string()))
            .collect()
    }

    /// The jobs that a command's arguments name: each by its label, or all of one stage by its name.
    pub fn find(&self, names: &[String]) -> Result<Vec<usize>, Diagnostic> {
        let find = |name: &String| {
            let found: Vec<usize> = self.jobs.iter().positions(|job| job.answers_to(name)).collect();
            let unknown = || {
                Diagnostic::new(format!("there is no stage `{name}`"))
                    .suggest(name, self.jobs.iter().map(|job| &job.name[..]).unique())
            };
            if found.is_empty() { Err(unknown()) } else { Ok(found) }
        };
        names.iter().map(find).flatten_ok().collect()
    }

    /// The named jobs and all that they read, in order. With no names, every job.
    pub fn select(&self, names: &[String]) -> Result<Vec<usize>, Diagnostic> {
        Ok(if names.is_empty() {
            (0..self.jobs.len()).collect()
        } else {
            self.with_inputs(&self.find(names)?)
        })
    }

    /// Some jobs and all that they read, in order.
    pub fn with_inputs(&self, jobs: &[usize]) -> Vec<usize> {
        let (mut wanted, mut unvisited) = (std::collections::BTreeSet::new(), jobs.to_vec());
        while let Some(job) = unvisited.pop() {
            if wanted.insert(job) {
                unvisited.extend(self.jobs[job].inputs.values());
            }
        }
        wanted.into_iter().collect()
    }

    /// Runs the checks of the selected jobs, which may read the headers of data files.
    pub fn check(&self, selected: &[usize]) -> Result<(), Diagnostic> {
        self.check_knowing(selected, &HashMap::new())
    }

    /// The same, with the shapes of some jobs' simulators standing in where their data's are not known.
    pub fn check_knowing(
        &self,
        selected: &[usize],
        simulators: &HashMap<usize, Spec>,
    ) -> Result<(), Diagnostic> {
        let mut specs: Vec<Option<Spec>> = vec![None; self.jobs.len()];
        for &i in selected {
            let (job, env) = (&self.jobs[i], self.variants[self.sources[i].1].shared.env.as_ref());
            let upstream = job.inputs.values().find_map(|&input| specs[input].clone());
            let own = (job.kind.check)(&job.settings, Facts { env, spec: upstream.as_ref() });
            specs[i] = own
                .map_err(|problem| self.blame(i, problem))?
                .or(upstream)
                .or_else(|| simulators.get(&i).cloned());
        }
        Ok(())
    }

    /// Refuses a device that this build or this machine lacks.
    pub fn check_device(&self, job: usize) -> Result<(), Diagnostic> {
        let device = self.jobs[job].device.unwrap_or(DeviceKind::Cpu);
        device.open().map(drop).map_err(|error| self.blame(job, Problem::new("device", error.to_string())))
    }

    fn blame(&self, job: usize, Problem { setting, message }: Problem) -> Diagnostic {
        let (stage, variant) = &self.sources[job];
        let place = self.variants[*variant].shared.top.places.get(setting).unwrap_or(stage.place_of(setting));
        Diagnostic::new(format!("stage `{}`: {message}", self.jobs[job].label())).at(place)
    }
}
