//! A rough forecast of a stage's time and memory, from its settings alone.

use gelato_base::memory;
use gelato_engine::kind::Work;
use gelato_nn::weight_count;

/// The multiply-adds that one core makes in a second of training.
const MULTIPLY_ADDS_A_SECOND: f64 = 2e10;
/// What a step costs beside its matrix products.
const SECONDS_A_STEP: f64 = 1e-4;
/// The data's shapes may not be known yet, and matter little beside the hidden layers.
const TYPICAL_COLUMNS: usize = 20;

/// Steps that each pass `rows` rows through networks. Each is given by its hidden layers and its
/// passes: one to compute it, and three to train it.
pub fn of_networks(steps: usize, rows: usize, networks: &[(&[usize], f64)]) -> Work {
    let per_row = |&(hidden, passes): &(&[usize], f64)| {
        passes * weight_count(TYPICAL_COLUMNS, hidden, TYPICAL_COLUMNS) as f64
    };
    let multiply_adds = rows as f64 * networks.iter().map(per_row).sum::<f64>();
    Work { steps, seconds: steps as f64 * (SECONDS_A_STEP + multiply_adds / MULTIPLY_ADDS_A_SECOND) }
}

/// SAC trains two critics on every step, and the actor through both on some.
pub fn of_sac(steps: usize, batch_size: usize, hidden: &[usize], actor_every: usize) -> Work {
    of_networks(steps, batch_size, &[(hidden, 9.0 + 7.0 / actor_every as f64)])
}

/// The least bytes that it takes to train a network on batches of `rows`: its weights with their gradient and
/// Adam's two moments, and each layer's outputs with theirs.
pub fn training_bytes(rows: usize, inputs: usize, hidden: &[usize], outputs: usize) -> f64 {
    let units = inputs + hidden.iter().sum::<usize>() + outputs;
    memory::NUMBER * (4.0 * weight_count(inputs, hidden, outputs) as f64 + 2.0 * rows as f64 * units as f64)
}
