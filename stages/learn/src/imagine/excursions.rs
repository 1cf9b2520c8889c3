//! How far a policy's imagined steps stray from the data.

use crate::geometry::{Penalised, held_out_penalties};
use crate::imagine::{RolloutSettings, World};
use crate::policy::Actor;
use burn::tensor::Device;
use gelato_base::arrays::stats;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;

const SAMPLE: usize = 2000;
const HORIZON: usize = 5;
const BINS: usize = 20;
/// An imagined step has left the data if its penalty is above that of this share of held-out steps.
const USUAL: f64 = 0.95;

/// The penalties of held-out steps, and of the steps that a policy imagines from logged states.
pub struct Excursions {
    logged: Vec<f32>,
    /// Infinite where the model broke down.
    imagined: Vec<f32>,
}

impl Excursions {
    /// `None` with no held-out steps.
    pub fn measure(
        data: &Dataset,
        actor: &Actor,
        penalty: &dyn Penalised,
        seed: Seed,
        device: &Device,
    ) -> Option<Self> {
        let count = SAMPLE.min(penalty.affordable() / HORIZON);
        let logged = held_out_penalties(data, penalty, count, seed, device)?;
        let starts = seed.stream("starts", 0).choose(&data.rows(|_| true), count);
        let world = World::new(data, penalty.dynamics(), penalty, RolloutSettings::plain(data), device);
        Some(Self { logged, imagined: world.rollout(actor, &starts, HORIZON, None).penalties })
    }

    /// The share of the imagined steps that leave the data.
    pub fn off_data_share(&self) -> f64 {
        let threshold = stats::quantile(self.logged.iter().copied(), USUAL).expect("there are steps");
        stats::mean(self.imagined.iter().map(|&penalty| penalty > threshold))
    }

    /// The width of the bins, and the share of the logged and of the imagined steps in each. The
    /// first begins at 0, and the last has no end.
    pub fn histogram(&self) -> (f32, [Vec<f64>; 2]) {
        let finite = self.logged.iter().chain(&self.imagined).copied().filter(|penalty| penalty.is_finite());
        let width = stats::quantile(finite, 0.99).unwrap_or(0.0).max(1e-3) / BINS as f32;
        let shares = |penalties: &Vec<f32>| {
            let share = |bin| {
                stats::mean(penalties.iter().map(|penalty| ((penalty / width) as usize).min(BINS - 1) == bin))
            };
            (0..BINS).map(share).collect()
        };
        (width, [&self.logged, &self.imagined].map(shares))
    }
}
