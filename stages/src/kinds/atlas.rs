//! Pictures of the metric in the four rooms, and how well it tracks walking distance.

use super::Artifact;
use super::kind::{Context, Facts, Kind, Metrics, figure, metrics};
use crate::data::{Dataset, Spec};
use crate::envs::{Env, EnvId, Task};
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
    const ABOUT: &str =
        "Pictures of the [metric](geometry.md) in `four-rooms`, and its agreement with walking distance.";
    const REVISION: u32 = 1;
    type Settings = Settings;
    type Output = Pictures;

    fn inputs(_: &Settings, _: Option<&Env>) -> Vec<&'static str> {
        vec![Dataset::ROLE, LatentModel::ROLE, Variance::ROLE]
    }

    fn check(_: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        let in_rooms = facts.env.is_some_and(|env| env.id == EnvId::Task(Task::FourRooms));
        if in_rooms && facts.spec.is_none_or(|spec| spec.fits(&Task::FourRooms.known().0)) {
            return Ok(None);
        }
        Err(Problem::new(
            "env",
            "it draws the four rooms, from logged positions\nhint: set `env = \"four-rooms\"`",
        ))
    }

    fn run(s: &Settings, context: &Context) -> Result<(Pictures, Metrics)> {
        let (immersion, data) = (context.immersion()?, context.input::<Dataset>()?);
        let dim = immersion.model.architecture.latent_dim;
        ensure!(
            dim == 2,
            "it draws a plane, but the latent state has {dim} dimensions\nhint: set `model.latent_dim = 2`"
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
