//! From a pipeline file and its overrides to jobs.

mod document;
mod graph;
mod implied;
mod inherit;
mod inspect;
mod job;
mod layer;
mod lineage;
mod needs;
mod overrides;
mod record;
mod replay;
mod request;
mod resolve;
mod stage;
mod sweep;
mod top;
mod variant;

pub use inspect::{ResolvedSetting, StageNode};
pub use job::{Job, conceal, shown};
pub use overrides::Override;
pub use request::Request;
pub use top::{Layout, RemoteChoice, Top, Wiring};

use crate::Error;
use crate::kind::Catalogue;
use crate::kind::Facts;
use gelato_base::error::hinted;
use gelato_base::machine::DeviceKind;
use gelato_base::settings::{Problem, Settings, Values};
use gelato_cache::Hash;
use gelato_logs::Spec;
use itertools::Itertools;
use layer::Layer;
use rayon::prelude::*;
use stage::Declared;
use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;
use sweep::Sweep;
use variant::Shared;

/// A pipeline whose settings and graph are valid. A plain file is a sweep of one variant.
pub struct Pipeline {
    /// Each after all that it reads. A stage that several variants share is one job.
    #[doc(hidden)]
    pub jobs: Vec<Job>,
    #[doc(hidden)]
    pub variants: Vec<Variant>,
    #[doc(hidden)]
    pub layout: Layout,
    /// Where each job was written, and the first variant that has it.
    sources: Vec<(Declared, usize)>,
    sweep: Sweep,
    /// Where it stands for a past run, the key that each stage had then.
    pub(crate) recorded_keys: HashMap<String, Hash>,
    file: PathBuf,
    overrides: Vec<Override>,
    warnings: Vec<Error>,
    catalogue: &'static Catalogue,
}

pub struct Variant {
    /// Its value on each axis.
    pub values: Values,
    pub jobs: Vec<usize>,
    shared: Shared,
}

impl Pipeline {
    #[doc(hidden)]
    pub fn load(file: &Path, overrides: &[Override], catalogue: &'static Catalogue) -> Result<Self, Error> {
        let mut layers = inherit::read(file, catalogue.bundled)?;
        for given in overrides {
            layers.push(given.layer()?);
        }
        Self::of_layers(file, layers, overrides, catalogue)
    }

    /// `layers` end in those of the `overrides`.
    fn of_layers(
        file: &Path,
        layers: Vec<Layer>,
        overrides: &[Override],
        catalogue: &'static Catalogue,
    ) -> Result<Self, Error> {
        let mut pipeline = Self {
            jobs: Vec::new(),
            variants: Vec::new(),
            layout: variant::layout(&layers)?,
            sources: Vec::new(),
            sweep: Sweep::default(),
            recorded_keys: HashMap::new(),
            file: file.to_owned(),
            overrides: overrides.to_vec(),
            warnings: Vec::new(),
            catalogue,
        };
        let sweep = Sweep::new(layers)?;
        let variants: Vec<_> = sweep.variants().collect();
        let resolved: Vec<_> =
            variants.par_iter().map(|(_, layers)| variant::stages(layers, catalogue)).collect();
        let mut known = HashMap::new();
        for ((values, layers), resolved) in variants.into_iter().zip(resolved) {
            let (shared, graph) = resolved?;
            for warning in graph.warnings {
                if !pipeline.warnings.contains(&warning) {
                    pipeline.warnings.push(warning);
                }
            }
            let mut jobs: Vec<usize> = Vec::new();
            for (stage, inputs) in implied::add(graph.stages, catalogue) {
                let inputs = inputs.into_iter().map(|(name, input)| (name, jobs[input])).collect();
                let job = Job::new(&stage, inputs, &shared, catalogue);
                jobs.push(match known.entry(job.identity()) {
                    Entry::Occupied(equal) => *equal.get(),
                    Entry::Vacant(new) => {
                        pipeline
                            .jobs
                            .push(Job { request: variant::request(&layers, stage.kind, catalogue)?, ..job });
                        pipeline.sources.push((stage, pipeline.variants.len()));
                        *new.insert(pipeline.jobs.len() - 1)
                    }
                });
            }
            pipeline.variants.push(Variant { values, jobs, shared });
        }
        if pipeline.jobs.is_empty() {
            return Err(Error::invalid(format!("`{}` has no stages", file.display()))
                .hint("begin it with `extends = \"gelato\"`"));
        }
        pipeline.label_jobs();
        Ok(Self { sweep, ..pipeline })
    }

    /// The same files and overrides, read again.
    #[doc(hidden)]
    pub fn reload(&self) -> Result<Self, Error> {
        Self::load(&self.file, &self.overrides, self.catalogue)
    }

    /// The file that it was read from.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// What is doubtful in it, though it can run.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// The shared cache that it names, and how long that may stay silent.
    #[doc(hidden)]
    pub fn remote(&self) -> (Option<RemoteChoice>, Duration) {
        let top = Top::from_values(&self.variants[0].shared.top.values);
        (top.remote, Duration::from_secs_f64(top.remote_timeout_seconds))
    }

    /// Whether a push may send rows of the user's files.
    #[doc(hidden)]
    pub fn shares_logs(&self) -> bool {
        self.variants.iter().all(|variant| Top::from_values(&variant.shared.top.values).share_logs)
    }

    /// Whether the user gave a job's setting, and not a default or a bundled pipeline.
    #[doc(hidden)]
    pub fn is_users(&self, job: usize, setting: &str) -> bool {
        self.is_bundled(job, setting) == Some(false)
    }

    /// Whether a bundled pipeline gave it, and not the user. `None` for a default.
    pub(crate) fn is_bundled(&self, job: usize, setting: &str) -> Option<bool> {
        let (stage, variant) = &self.sources[job];
        let place =
            stage.settings.places.get(setting).or(self.variants[*variant].shared.top.places.get(setting));
        place.map(|place| place.origin.starts_with('<'))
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

    #[doc(hidden)]
    pub fn env_names(&self) -> Vec<Option<String>> {
        self.variants
            .iter()
            .map(|variant| variant.shared.env.as_ref().map(|env| env.id.to_string()))
            .collect()
    }

    /// The jobs that a command's arguments name: each by its label, or all of one stage by its name.
    #[doc(hidden)]
    pub fn find(&self, names: &[String]) -> Result<Vec<usize>, Error> {
        let find = |name: &String| {
            let found: Vec<usize> = self
                .jobs
                .iter()
                .positions(|job| job.answers_to(name) || job.implied_by.as_ref() == Some(name))
                .collect();
            let unknown = || {
                Error::invalid(format!("there is no stage `{name}`"))
                    .suggest(name, self.jobs.iter().map(|job| &job.name[..]).unique())
            };
            if found.is_empty() { Err(unknown()) } else { Ok(found) }
        };
        names.iter().map(find).flatten_ok().collect()
    }

    /// The named jobs and all that they read, in order. With no names, every job.
    #[doc(hidden)]
    pub fn select(&self, names: &[String]) -> Result<Vec<usize>, Error> {
        Ok(if names.is_empty() {
            (0..self.jobs.len()).collect()
        } else {
            self.with_inputs(&self.find(names)?)
        })
    }

    /// Some jobs and all that they read, in order.
    #[doc(hidden)]
    pub fn with_inputs(&self, jobs: &[usize]) -> Vec<usize> {
        let (mut wanted, mut unvisited) = (std::collections::BTreeSet::new(), jobs.to_vec());
        while let Some(job) = unvisited.pop() {
            if wanted.insert(job) {
                unvisited.extend(self.jobs[job].inputs.values());
            }
        }
        wanted.into_iter().collect()
    }

    /// Runs the checks of the selected jobs, which may read the headers of data files. It gives the shapes of
    /// each job's data, where they are known.
    #[doc(hidden)]
    pub fn check(&self, selected: &[usize]) -> Result<Vec<Option<Spec>>, Error> {
        self.check_knowing(selected, &HashMap::new())
    }

    /// The same, with the shapes of some jobs' simulators. They stand in where their data's are not known.
    #[doc(hidden)]
    pub fn check_knowing(
        &self,
        selected: &[usize],
        simulators: &HashMap<usize, Spec>,
    ) -> Result<Vec<Option<Spec>>, Error> {
        let mut specs: Vec<Option<Spec>> = vec![None; self.jobs.len()];
        for &i in selected {
            let job = &self.jobs[i];
            let env = self.variants[self.sources[i].1].shared.env.as_ref();
            // A program may make data of other shapes than those that it reads.
            let upstream =
                job.inputs.values().find_map(|&input| specs[input].clone()).filter(|_| !job.kind.brings_data);
            let own = (job.kind.check)(&job.settings, Facts { env, spec: upstream.as_ref() });
            // A dataset checks its own simulator once it has been read, unless the data named that itself.
            if let (Some(env), Some(data), Some(simulator)) =
                (env.filter(|env| env.from_source), &upstream, simulators.get(&i))
                && !data.fits(simulator)
            {
                let message = format!("the data has {data}, but `{}` has {simulator}", env.id);
                let hint = "install the version of it that the data was logged in, or set `env = false`";
                return Err(self.blame(i, Problem::new("env", hinted(message, hint))));
            }
            specs[i] = own
                .map_err(|problem| self.blame(i, problem))?
                .or(upstream)
                .or_else(|| simulators.get(&i).cloned());
        }
        Ok(specs)
    }

    /// Refuses settings that cannot fit in this machine's memory, with data of these shapes.
    #[doc(hidden)]
    pub fn check_memory(&self, job: usize, spec: Option<&Spec>) -> Result<(), Error> {
        self.jobs[job]
            .kind
            .check_memory(&self.jobs[job].settings, spec)
            .map_err(|problem| self.blame(job, problem))
    }

    /// Refuses to send a stage that computes on a GPU to a job that is told to have none.
    #[doc(hidden)]
    pub fn check_request(&self, job: usize) -> Result<(), Error> {
        let Job { device, request, kind, .. } = &self.jobs[job];
        if let Some(device) = device.filter(|device| device.is_gpu() && request.refuses_gpus()) {
            let hint = format!("set `gpus = 1` under `[slurm.{}]`", kind.name);
            return Err(self.blame(
                job,
                Problem::new(
                    "device",
                    hinted(format!("it computes on `{device}`, but its job has `gpus = 0`"), hint),
                ),
            ));
        }
        Ok(())
    }

    /// Refuses a device that this build or this machine lacks.
    #[doc(hidden)]
    pub fn check_device(&self, job: usize) -> Result<(), Error> {
        let device = self.jobs[job].device.unwrap_or(DeviceKind::Cpu);
        (self.catalogue.check_device)(device).map_err(|error| self.blame(job, Problem::new("device", error)))
    }

    fn blame(&self, job: usize, Problem { setting, error }: Problem) -> Error {
        let (stage, variant) = &self.sources[job];
        let place = self.variants[*variant].shared.top.places.get(setting).unwrap_or(stage.place_of(setting));
        Error::invalid(error).within(format_args!("stage `{}`", self.jobs[job].label())).at(place)
    }
}
