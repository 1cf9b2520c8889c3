//! Pictures of the metric in the four rooms, and how well it tracks walking distance.

use super::{Context, Kind};
use crate::kinds::Artifact;
use crate::kinds::metrics::{Figure, metrics};
use crate::pictures::{Pictures, atlas};
use anyhow::{Result, ensure};
use gelato_base::error::hinted;
use gelato_base::settings::Problem;
use gelato_control::Dataset;
use gelato_control::envs::{EnvId, Task};
use gelato_engine::kind::{Facts, Input};
use gelato_learn::model::{LatentModel, Variance};
use gelato_logs::Spec;
use std::fmt;

gelato_base::settings! {
    pub struct Settings {
        /// The weight of proximity in the metric. The rest goes to the decoder's uncertainty.
        alpha_prox: f64 = 0.5 => within(0, 1);
    }
}

metrics! {
    pub struct Metrics {
        geodesic_correlation: Figure,
        latent_correlation: Figure,
        ambient_correlation: Figure,
        pairs: usize,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            geodesic_correlation: geodesic, latent_correlation: latent, ambient_correlation: air, ..
        } = self;
        write!(f, "rank correlation with walking distance: geodesic {geodesic}, latent {latent}, air {air}")
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "atlas";
    const ABOUT: &str = "Pictures of the [metric](method.md#geometry) in `four-rooms`, and its agreement with walking distance.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] = &[Variance::INPUT, LatentModel::INPUT, Dataset::INPUT];
    type Settings = Settings;
    type Output = Pictures;
    type Metrics = Metrics;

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
        let metrics = Metrics {
            geodesic_correlation: atlas.geodesic.into(),
            latent_correlation: atlas.latent.into(),
            ambient_correlation: atlas.ambient.into(),
            pairs: atlas.pairs,
        };
        Ok((atlas.pictures, metrics))
    }
}
