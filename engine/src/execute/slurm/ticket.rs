//! A job's folder in the cache: what it is to do, and what became of it.
//!
//! A job's key is not known until its inputs exist. So its ticket is named by its settings and those of
//! everything before it, which any run can work out, and Slurm knows the job by that name too.

use crate::kind::Catalogue;
use crate::pipeline::Job;
use anyhow::{Context, Result};
use gelato_base::machine::DeviceKind;
use gelato_base::settings::Values;
use gelato_cache::{Hash, Store};
use gelato_control::envs::Env;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// Where a job finds an input.
#[derive(Serialize, Deserialize)]
pub enum Input {
    Key(Hash),
    /// The key that this ticket's job arrives at.
    Ticket(String),
}

/// A job, frozen when it was submitted.
#[derive(Serialize, Deserialize)]
pub struct Order {
    name: String,
    variant: Values,
    kind: String,
    settings: Values,
    env: Option<Env>,
    simulates: bool,
    device: Option<DeviceKind>,
    pub inputs: BTreeMap<String, Input>,
    pub forced: bool,
    #[serde(default)]
    pub latency_seconds: f64,
}

impl Order {
    pub fn new(job: &Job, inputs: BTreeMap<String, Input>, forced: bool) -> Self {
        Self {
            name: job.name.clone(),
            variant: job.variant.clone(),
            kind: job.kind.name.to_owned(),
            settings: job.settings.clone(),
            env: job.env.clone(),
            simulates: job.simulates,
            device: job.device,
            latency_seconds: job.request.latency_seconds,
            inputs,
            forced,
        }
    }

    pub fn job(&self, catalogue: &'static Catalogue) -> Result<Job> {
        Ok(Job {
            name: self.name.clone(),
            variant: self.variant.clone(),
            kind: catalogue
                .kind(&self.kind)
                .context("the job is of an unknown kind")?
                .making(self.settings.get("makes")),
            settings: self.settings.clone(),
            inputs: BTreeMap::new(),
            env: self.env.clone(),
            simulates: self.simulates,
            device: self.device,
            request: Default::default(),
            implied_by: None,
            catalogue,
        })
    }
}

/// How far a job has come. It writes this itself.
#[derive(Serialize, Deserialize)]
pub enum Progress {
    Building(Hash),
    Ran(Hash),
    Cached(Hash),
    Failed(String),
}

pub struct Ticket {
    pub name: String,
    folder: PathBuf,
}

impl Ticket {
    pub const PREFIX: &str = "gelato-";

    pub fn root(store: &Store) -> PathBuf {
        store.root().join("slurm")
    }

    pub fn named(store: &Store, name: &str) -> Self {
        Self { name: name.to_owned(), folder: Self::root(store).join(name) }
    }

    /// The ticket of each selected job.
    pub fn all(
        jobs: &[Job],
        selected: impl Iterator<Item = usize>,
        store: &Store,
    ) -> Result<BTreeMap<usize, Self>> {
        let (mut lineages, mut tickets) = (BTreeMap::new(), BTreeMap::new());
        // Two caches must not take each other's jobs for their own.
        let cache = Hash::of_bytes(store.root().canonicalize()?.as_os_str().as_encoded_bytes());
        for i in selected {
            let inputs = jobs[i].inputs.iter().map(|(name, input)| (name.clone(), lineages[input])).collect();
            let lineage = Hash::of_data(&(cache, jobs[i].recipe(inputs, &|path| store.hash(path))?));
            lineages.insert(i, lineage);
            tickets.insert(
                i,
                Self::named(
                    store,
                    &format!("{}{}-{:.16}", Self::PREFIX, jobs[i].kind.name, lineage.to_string()),
                ),
            );
        }
        Ok(tickets)
    }

    /// Every ticket in the cache.
    pub fn stored(store: &Store) -> Result<Vec<Self>> {
        let folders = gelato_cache::list(&Self::root(store))?;
        let names = folders.iter().filter_map(|folder| folder.file_name()?.to_str());
        Ok(names.filter(|name| name.starts_with(Self::PREFIX)).map(|name| Self::named(store, name)).collect())
    }

    /// Whether its job has said how it ended.
    pub fn has_ended(&self) -> bool {
        !matches!(self.progress(), None | Some(Progress::Building(_)))
    }

    /// Records that its job went to another cluster than the default one.
    pub fn record_cluster(&self, cluster: &str) -> Result<()> {
        self.write("cluster.json", &cluster)
    }

    /// Those other clusters, where these tickets may still have jobs.
    pub fn clusters<'a>(tickets: impl IntoIterator<Item = &'a Self>) -> BTreeSet<String> {
        let cluster = |ticket: &Self| ticket.read("cluster.json").ok().filter(|_| !ticket.has_ended());
        tickets.into_iter().filter_map(cluster).collect()
    }

    pub fn log(&self) -> PathBuf {
        self.folder.join("log")
    }

    pub fn script(&self) -> PathBuf {
        self.folder.join("job.sh")
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let path = self.folder.join(name);
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        read().with_context(|| format!("cannot read `{}`", path.display()))
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        gelato_cache::replace(&self.folder.join(name), &[&serde_json::to_vec_pretty(value)?])
    }

    pub fn order(&self) -> Result<Order> {
        self.read("order.json")
    }

    /// Starts it afresh.
    pub fn issue(&self, order: &Order, script: &str) -> Result<()> {
        gelato_cache::clear(&self.folder)?;
        self.write("order.json", order)?;
        gelato_cache::replace(&self.script(), &[script.as_bytes()])
    }

    pub fn progress(&self) -> Option<Progress> {
        self.read("progress.json").ok()
    }

    pub fn report(&self, progress: &Progress) -> Result<()> {
        self.write("progress.json", progress)
    }

    /// Records that its job failed, and what to do about that.
    pub fn fail(&self, error: &crate::Error) -> Result<()> {
        self.write("hint.json", &error.hint)?;
        self.report(&Progress::Failed(error.message.clone()))
    }

    pub fn hint(&self) -> Option<String> {
        self.read("hint.json").ok()?
    }

    /// Its job's key, once that has started.
    pub fn key(&self) -> Option<Hash> {
        match self.progress()? {
            Progress::Building(key) | Progress::Ran(key) | Progress::Cached(key) => Some(key),
            Progress::Failed(_) => None,
        }
    }
}

impl Input {
    pub fn key(&self, store: &Store) -> Option<Hash> {
        match self {
            Self::Key(key) => Some(*key),
            Self::Ticket(name) => Ticket::named(store, name).key(),
        }
    }
}
