//! What unit tests share.

use crate::geometry::Immersion;
use crate::model::{Architecture, LatentModel, Residuals, VarianceLearner, VarianceShape};
use gelato_base::arrays::Matrix;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_logs::{ActionCoding, Bounds, Logs};
use gelato_nn::{self as nn, Init, Schedule};

/// Small networks that were never trained.
pub fn immersion() -> Immersion {
    let (seed, device) = (Seed::new(0), nn::test_device());
    let architecture = Architecture {
        obs_dim: 3,
        frame: None,
        action_dim: 2,
        latent_dim: 4,
        hidden: vec![16],
        forward_hidden: vec![16],
        learns_endings: false,
        plain: false,
        floor: 0.01,
        more_members: 0,
        layer_norm: false,
        reencodes: false,
    };
    let residuals = Residuals { latents: Matrix::empty(4), errors: Matrix::empty(3) };
    let (shape, schedule) = (VarianceShape::Mlp { hidden: vec![16] }, Schedule::new(0, 1, 0.0));
    let variance = VarianceLearner::new(&residuals, shape, 0.001, schedule, seed, &device).variance();
    Immersion { model: LatentModel::new(architecture, &mut Init::new(seed, &device)), variance, device }
}

/// One state that leads to itself. Its logged actions are −½, which pays 0, and ½, which pays 2.
pub fn two_actions() -> Dataset {
    let actions: Vec<f32> = (0..1000).map(|i| (i % 2) as f32 - 0.5).collect();
    let rewards = actions.iter().map(|action| 1.0 + 2.0 * action).collect();
    let logs = Logs::episode(&Matrix::new(vec![0.0; 1001], 1), Matrix::new(actions, 1), rewards, false);
    Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap()
}
