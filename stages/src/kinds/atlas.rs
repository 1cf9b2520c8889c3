//! Pictures of the metric in the four rooms, and how well it tracks walking distance.

use super::metrics::{figure, metrics};
use super::{Context, Facts, Input, Kind, Metrics};
use crate::data::{Dataset, Spec};
use crate::envs::{EnvId, Task};
use crate::error::hinted;
use crate::figures::{Pictures, atlas};
use crate::model::{LatentModel, Variance};
use crate::settings::Problem;
use anyhow::{Result, ensure};
use serde_json::{Value, json};

crate::settings! {
    pub struct Settings {
        /// The weight of proximity in the metric. The rest goes to the decoder's uncertainty.
        alpha_prox: f64 = 0.5 => within(0, 1);
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "atlas";
    const ABOUT: &str = "Pictures of the [metric](method.md#geometry) in `four-rooms`, and its agreement with walking distance.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] =
        &[Input::one::<Variance>(), Input::one::<LatentModel>(), Input::one::<Dataset>()];
    type Settings = Settings;
    type Output = Pictures;

    fn check(_: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        let in_rooms = facts.env.is_some_and(|env| env.id == EnvId::Task(Task::FourRooms));
        if in_rooms && facts.spec.is_none_or(|spec| spec.fits(&Task::FourRooms.known().0)) {
            return Ok(None);
        }
        Err(Problem::new(
            "env",
            hinted("it draws the four rooms, from logged positions", "set `env = \"four-rooms\"`"),
        ))
    }

    fn run(s: &Settings, context: &Context) -> Result<(Pictures, Metrics)> {
        let (immersion, data) = (context.immersion()?, context.input::<Dataset>()?);
        let dim = immersion.model.architecture.latent_dim;
        ensure!(
            dim == 2,
            hinted(
                format!("it draws a plane, but the latent state has {dim} dimensions"),
                "set `model.latent_dim = 2`"
            )
        );
        let atlas = atlas(&immersion, &data.about.standardiser, s.alpha_prox as f32)?;
        let metrics = metrics(json!({
            "geodesic_correlation": atlas.geodesic,
            "latent_correlation": atlas.latent,
            "ambient_correlation": atlas.ambient,
            "pairs": atlas.pairs,
        }));
        Ok((atlas.pictures, metrics))
    }

    fn summary(m: &Value) -> String {
        let [geodesic, latent, air] =
            ["geodesic", "latent", "ambient"].map(|name| figure(&m[format!("{name}_correlation")]));
        format!("rank correlation with walking distance: geodesic {geodesic}, latent {latent}, air {air}")
    }
}
