//! A second dataset, seen by a model that was trained on the first.

use super::metrics::{figure, metrics};
use super::{Context, Input, Kind, Metrics};
use crate::data::Dataset;
use crate::figures::{Pictures, novelty};
use crate::model::{LatentModel, Variance};
use crate::sampling::Seed;
use anyhow::{Result, ensure};
use serde_json::{Value, json};

crate::settings! {
    pub struct Settings {
        /// The most states of each dataset that are measured and drawn.
        states: usize = 500 => within(4, 5000);
        /// Seeds the choice of states, and t-SNE.
        seed: u64 = 0 => inherited();
    }
}

const OTHER: Input = Input::another::<Dataset>("other dataset");

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "novelty";
    const ABOUT: &str = "A t-SNE map of held-out states and those of [a second dataset](method.md#images), shaded by the decoder's variance.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] =
        &[Input::one::<Variance>(), Input::one::<LatentModel>(), Input::optional::<Dataset>(), OTHER];
    type Settings = Settings;
    type Output = Pictures;

    fn run(s: &Settings, context: &Context) -> Result<(Pictures, Metrics)> {
        let data: Dataset = context.input()?;
        let other: Dataset = context.named(OTHER.name)?;
        let [own, theirs] = [&data, &other].map(Dataset::observations);
        ensure!(own == theirs, "the model was trained on {own}, but the other data has {theirs}");
        let found = novelty(&context.immersion()?, &data, &other, s.states, Seed::new(s.seed))?;
        let metrics = metrics(json!({
            "auroc": found.variance_auroc,
            "reconstruction_auroc": found.reconstruction_auroc,
            "held_out_states": found.counts[0],
            "other_states": found.counts[1],
        }));
        Ok((found.pictures, metrics))
    }

    fn summary(m: &Value) -> String {
        format!(
            "the decoder's variance tells the other data from held-out states with an AUROC of {}",
            figure(&m["auroc"])
        )
    }
}
