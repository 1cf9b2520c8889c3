//! Every logged step as a point of the latent model.

use super::metrics::metrics;
use super::{Context, Input, Kind, Metrics};
use crate::data::Dataset;
use crate::geometry::Embedding;
use crate::memory;
use crate::model::LatentModel;
use anyhow::Result;
use serde_json::{Value, json};

crate::settings! {
    pub struct Settings {}
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "embed";
    const ABOUT: &str = "The code e of every logged step.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] = &[Input::one::<LatentModel>(), Input::one::<Dataset>()];
    type Settings = Settings;
    type Output = Embedding;

    fn run(_: &Settings, context: &Context) -> Result<(Embedding, Metrics)> {
        let (model, data): (LatentModel, Dataset) = (context.input()?, context.input()?);
        let bytes = memory::NUMBER * (data.logs.steps() * model.code_dim()) as f64;
        memory::check(bytes, "a code for each step", "lower `model.latent_dim`")?;
        let embedding = Embedding::new(&model, &data, &context.device)?;
        let Embedding { codes, held_out, .. } = &embedding;
        let metrics =
            metrics(json!({"rows": codes.rows(), "held_out": held_out.rows(), "dim": codes.cols()}));
        Ok((embedding, metrics))
    }

    fn summary(m: &Value) -> String {
        format!("{} codes of size {}, and {} held out", m["rows"], m["dim"], m["held_out"])
    }
}
