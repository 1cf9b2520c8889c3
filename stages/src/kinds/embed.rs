//! Every logged step as a point of the latent model.

use super::{Context, Kind};
use crate::kinds::Artifact;
use crate::kinds::metrics::metrics;
use anyhow::Result;
use gelato_base::memory;
use gelato_control::Dataset;
use gelato_engine::kind::Input;
use gelato_learn::geometry::Embedding;
use gelato_learn::model::LatentModel;
use std::fmt;

gelato_base::settings! {
    pub struct Settings {}
}

metrics! {
    pub struct Metrics {
        rows: usize,
        held_out: usize,
        dim: usize,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} codes of size {}, and {} held out", self.rows, self.dim, self.held_out)
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "embed";
    const ABOUT: &str = "The code e of every logged step.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] = &[LatentModel::INPUT, Dataset::INPUT];
    type Settings = Settings;
    type Output = Embedding;
    type Metrics = Metrics;

    fn run(_: &Settings, context: &Context) -> Result<(Embedding, Metrics)> {
        let (model, data): (LatentModel, Dataset) = (context.input()?, context.input()?);
        let bytes = memory::NUMBER * (data.logs.steps() * model.code_dim()) as f64;
        memory::check(bytes, "a code for each step", "lower `model.latent_dim`")?;
        let embedding = Embedding::new(&model, &data, &context.device)?;
        let Embedding { codes, held_out, .. } = &embedding;
        let metrics = Metrics { rows: codes.rows(), held_out: held_out.rows(), dim: codes.cols() };
        Ok((embedding, metrics))
    }
}
