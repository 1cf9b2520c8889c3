//! A second dataset, seen by a model that was trained on the first.

use super::{Context, Kind};
use crate::kinds::Artifact;
use crate::kinds::metrics::{Figure, metrics};
use crate::pictures::{Pictures, novelty};
use anyhow::{Result, ensure};
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_engine::kind::Input;
use gelato_learn::model::{LatentModel, Variance};
use std::fmt;

gelato_base::settings! {
    pub struct Settings {
        /// The most states of each dataset that are measured and drawn.
        states: usize = 500 => within(4, 5000);
        /// Seeds the choice of states, and t-SNE.
        seed: u64 = 0 => inherited();
    }
}

const OTHER: Input = Dataset::INPUT.another("other dataset");

metrics! {
    pub struct Metrics {
        auroc: Figure,
        reconstruction_auroc: Figure,
        held_out_states: usize,
        other_states: usize,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the decoder's variance tells the other data from held-out states with an AUROC of {}",
            self.auroc
        )
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "novelty";
    const ABOUT: &str = "A t-SNE map of held-out states and those of [a second dataset](method.md#images), shaded by the decoder's variance.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] = &[Variance::INPUT, LatentModel::INPUT, Dataset::INPUT.optional(), OTHER];
    type Settings = Settings;
    type Output = Pictures;
    type Metrics = Metrics;

    fn run(s: &Settings, context: &Context) -> Result<(Pictures, Metrics)> {
        let data: Dataset = context.input()?;
        let other: Dataset = context.named(OTHER.name)?;
        let [own, theirs] = [&data, &other].map(Dataset::observations);
        ensure!(own == theirs, "the model was trained on {own}, but the other data has {theirs}");
        let found = novelty(&context.immersion()?, &data, &other, s.states, Seed::new(s.seed))?;
        let metrics = Metrics {
            auroc: found.variance_auroc.into(),
            reconstruction_auroc: found.reconstruction_auroc.into(),
            held_out_states: found.counts[0],
            other_states: found.counts[1],
        };
        Ok((found.pictures, metrics))
    }
}
