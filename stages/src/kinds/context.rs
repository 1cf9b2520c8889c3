//! What a running stage is given.

use super::{Artifact, Model, WithGoal};
use anyhow::{Context as _, Result};
use burn::tensor::Device;
use gelato_base::monitor::Monitor;
use gelato_control::envs::Env;
use gelato_control::{Dataset, Schema};
use gelato_engine::kind::Input;
use gelato_engine::kind::Supplied;
use gelato_learn::geometry::{Immersion, Penalised, TablePenalty};
use gelato_learn::imagine::{Pricing, Simulation};
use std::collections::BTreeMap;
use tempfile::TempDir;

/// All that a running stage can reach.
pub struct Context<'a> {
    /// By the input's name, or by the [`Input::slot`] of one among many.
    pub inputs: BTreeMap<String, Supplied>,
    /// `None` unless the stage declared that it uses one.
    pub env: Option<&'a Env>,
    pub device: Device,
    pub monitor: &'a dyn Monitor,
}

impl Context<'_> {
    pub fn supplied(&self, name: &str) -> Result<&Supplied> {
        self.inputs.get(name).with_context(|| format!("the input `{name}` was not declared"))
    }

    /// The input that has the name of this artifact's role.
    pub fn input<A: Artifact>(&self) -> Result<A> {
        self.named(A::ROLE)
    }

    pub fn named<A: Artifact>(&self, name: &str) -> Result<A> {
        A::load(&self.supplied(name)?.folder, &self.device)
    }

    /// The stages that supply an input of many, in order: the name and the output of each.
    pub fn many(&self, input: &Input) -> Vec<(&str, &Supplied)> {
        let mut found: Vec<_> =
            self.inputs.iter().filter_map(|(slot, supplied)| Some((input.member(slot)?, supplied))).collect();
        found.sort_by_key(|((place, _), _)| *place);
        found.into_iter().map(|((_, stage), supplied)| (stage, supplied)).collect()
    }

    /// The schema of its dataset, which is `data`.
    pub fn schema(&self, data: &Dataset) -> Result<Schema> {
        Ok(Schema::stored(data, &self.supplied(Dataset::ROLE)?.metrics))
    }

    pub fn has<A: Artifact>(&self) -> bool {
        self.inputs.contains_key(A::ROLE)
    }

    /// The model and its variance.
    pub fn immersion(&self) -> Result<Immersion> {
        Ok(Immersion { model: self.input()?, variance: self.input()?, device: self.device.clone() })
    }

    /// Those, with the penalty table and its index.
    pub fn penalty(&self) -> Result<TablePenalty> {
        Ok(TablePenalty::new(self.input()?, self.input()?, self.immersion()?))
    }

    /// The model with what prices its steps: the table, or an ensemble's own spread.
    pub fn penalised(&self) -> Result<Box<dyn Penalised>> {
        Ok(match self.input()? {
            Model::Latent(_) => Box::new(self.penalty()?),
            Model::Ensemble(ensemble) => Box::new(ensemble),
        })
    }

    /// The same, as users call it.
    pub fn simulation(&self) -> Result<Simulation> {
        let pricing = match self.input()? {
            Model::Latent(_) => Pricing::Table(Box::new(self.penalty()?)),
            Model::Ensemble(ensemble) => Pricing::Ensemble(ensemble),
        };
        Ok(Simulation::new(self.input::<WithGoal>()?.0, pricing, &self.device))
    }

    /// A new folder for files that are no part of the output. It is on the cache's disk, and goes when it is dropped.
    pub fn scratch(&self) -> Result<TempDir> {
        let folder = self.monitor.work_folder().unwrap_or_else(std::env::temp_dir);
        std::fs::create_dir_all(&folder)?;
        Ok(tempfile::tempdir_in(folder)?)
    }

    pub fn simulated_env(&self) -> Result<&Env> {
        self.env.context("there is no `env` to simulate")
    }
}
