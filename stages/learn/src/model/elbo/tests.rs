//! The loss and its gradient, on a few random rows.

use super::*;
use gelato_logs::{ActionCoding, Bounds, Logs};

fn data() -> Dataset {
    let mut stream = Seed::new(0).stream("logs", 0);
    let (observations, actions, rewards) =
        (stream.normals(41, 2), stream.normals(40, 1), stream.normals(40, 1));
    let logs = Logs::episode(&observations, actions, rewards.values().to_vec(), false);
    Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap()
}

fn learner(data: &Dataset, samples: usize, calibration: Calibration) -> ModelLearner<'_> {
    let architecture = Architecture {
        obs_dim: 2,
        action_dim: 1,
        more_members: 1,
        reencodes: true,
        ..crate::testing::immersion().model.architecture
    };
    let config = ModelConfig {
        schedule: nn::Schedule::new(1, 1, 0.0),
        calibration,
        prior_weight: 0.1,
        prediction_weight: 0.7,
        tau: 0.0,
        samples,
        sampling: Scheme::Iid,
        unroll: 1,
    };
    ModelLearner::new(data, architecture, config, Seed::new(0), &gelato_nn::test_device())
}

/// With one draw for each row of a repeated batch, the mean is inside the logarithm by construction.
#[test]
fn several_draws_give_the_loss_of_a_batch_that_repeats_its_rows() {
    let (data, stream) = (data(), Seed::new(0).stream("noise", 0));
    let gradient = |samples, rows: &[usize]| {
        learner(&data, samples, Calibration::Separate).gradient(rows, &mut stream.clone())
    };
    let (drawn, repeated) = (gradient(3, &[4, 9]), gradient(1, &[4, 4, 4, 9, 9, 9]));
    assert!(drawn.iter().zip(&repeated).all(|(a, b)| (a - b).abs() < 1e-3 * (1.0 + b.abs())));
    assert!(drawn.iter().any(|x| x.abs() > 0.1));
}

#[test]
fn the_gradient_from_the_shards_is_the_slope_of_the_whole_loss() {
    let (data, stream, rows) = (data(), Seed::new(0).stream("noise", 0), Vec::from_iter(0..31));
    for (calibration, unroll) in
        [(Calibration::Separate, 1), (Calibration::Shared, 1), (Calibration::Separate, 3)]
    {
        let learner = || {
            let mut learner = learner(&data, 1, calibration);
            learner.config().unroll = unroll;
            learner
        };
        let gradient = learner().negative_elbo(&rows, &mut stream.clone()).1;
        let norm = gradient.iter().map(|part| nn::scalar(part.clone().square().sum())).sum::<f32>().sqrt();
        let loss_at = |distance: f32| {
            let mut moved = learner();
            let model = &mut moved.trainee.current_mut().model;
            let weights = params::list(model).into_iter().zip(&gradient);
            let weights = weights.map(|(weight, part)| weight.inner() + part.clone() * (distance / norm));
            params::replace(model, weights.collect());
            let (terms, _) = moved.negative_elbo(&rows, &mut stream.clone());
            terms.into_iter().map(|(_, term)| nn::scalar(term)).sum::<f32>()
        };
        let slope = (loss_at(1e-3) - loss_at(-1e-3)) / 2e-3;
        assert!((slope / norm - 1.0).abs() < 5e-3, "{slope} is not {norm}");
    }
}
