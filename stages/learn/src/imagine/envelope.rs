//! The cost of an imagined step that nears the edge of a logged column's range.

use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Matrix, stats};
use gelato_control::Dataset;
use gelato_logs::{Actuator, Bounds};
use gelato_nn as nn;

/// The cost begins where this share of the logged values lies further out.
const TAIL: f64 = 0.005;
/// It rises to 1 at the logged extreme, but over no less than this many standard deviations.
const NARROWEST: f32 = 0.05;
const HIGHEST: f32 = 3.0;
/// The most logged steps that the tails are measured on.
const SAMPLE: usize = 200_000;

/// For the lower and the upper side of each standardised state and action: where the cost begins, and its slope.
pub struct EnvelopeCost([[Tensor<2>; 2]; 2]);

impl EnvelopeCost {
    pub fn new(data: &Dataset, device: &Device) -> Self {
        let steps = data.logs.steps();
        let rows: Vec<usize> = (0..steps).step_by(steps.div_ceil(SAMPLE)).collect();
        let columns = data.states(&rows).transposed();
        let Bounds { low, high } = Bounds::of(&data.logs.observations);
        let states = data.about.standardiser.apply(Matrix::from_rows(data.obs_dim(), [low, high]));
        let Bounds { low, high } = Bounds::of(&data.logs.actions);
        let mut actions = data.about.actions.unclipped(Matrix::from_rows(low.len(), [low, high]));
        for actuator in data.about.actions.actuators().into_iter().filter(Actuator::is_discrete) {
            [0, 1]
                .into_iter()
                .for_each(|side| actions.row_mut(side)[actuator.coded.clone()].fill(side as f32));
        }

        let side = |side: usize, quantile: f64, outward: f32| {
            let of_state = |col: usize| {
                let start =
                    stats::quantile(columns.row(col).iter().copied(), quantile).expect("there are steps");
                // History only repeats what earlier steps have paid for. A flag is always at an edge, and only the
                // model's error takes it past.
                let slope = if data.is_moved(col) { outward } else { 0.0 };
                [start, slope / (states.row(side)[col] - start).abs().max(NARROWEST)]
            };
            // An action is known exactly, so it may go right up to the edge.
            let of_action = |&edge: &f32| [edge, outward / NARROWEST];
            let all = (0..data.obs_dim()).map(of_state).chain(actions.row(side).iter().map(of_action));
            let all = Matrix::from_rows(2, all).transposed();
            [0, 1].map(|part| nn::tensor(&all.select([part]), device))
        };
        Self([side(0, TAIL, -1.0), side(1, 1.0 - TAIL, 1.0)])
    }

    /// That of the column which is furthest out, as `[rows, 1]`.
    pub fn cost(&self, next_states: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
        let values = Tensor::cat(vec![next_states, actions], 1);
        let [low, high] = self.0.clone().map(|[start, slope]| (values.clone() - start) * slope);
        low.max_pair(high).max_dim(1).clamp(0.0, HIGHEST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_control::Deadline;
    use gelato_logs::{ActionCoding, Ending, Logs};

    #[test]
    fn neither_a_flag_nor_the_count_of_steps_costs_anything() {
        let states = Matrix::from_rows(3, (0..12).map(|t| [t, t % 2, t % 3].map(|x| x as f32)));
        let logs = Logs::episode(&states, Matrix::new(vec![0.0; 11], 1), vec![0.0; 11], false);
        let mut data = Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap();
        data.about.flags = (0..3).filter(|&col| data.is_a_flag(col)).collect();
        data.about.deadline = Some(Deadline { column: 0, tick: 1.0, last: 10.0 });
        let device = gelato_nn::test_device();
        let past = data.about.standardiser.apply(Matrix::from_rows(3, [[11.0, 1.1, 1.0], [5.0, 0.0, 3.0]]));
        let costs =
            EnvelopeCost::new(&data, &device).cost(nn::tensor(&past, &device), nn::column([0.0; 2], &device));
        assert_eq!(nn::values(costs), [0.0, HIGHEST]);
    }

    #[test]
    fn the_cost_is_zero_among_the_logs_and_one_at_their_extreme() {
        // The states are spread evenly from 0 to 1, but for one at 2. The actions fill half of their bounds.
        let states: Vec<f32> = (0..2000).map(|i| if i == 7 { 2.0 } else { i as f32 / 2000.0 }).collect();
        let actions = Matrix::new([-0.5, 0.5].repeat(1000), 1);
        let logs = Logs::new(Matrix::new(states, 1), actions, vec![0.0; 2000], vec![Ending::Continues; 2000]);
        let (data, device) =
            (Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap(), gelato_nn::test_device());
        let states =
            data.about.standardiser.apply(Matrix::new(vec![0.5, 0.99, 1.5, 2.0, 50.0, -50.0, 0.5], 1));
        let actions = nn::column([0.0, 0.5, 0.0, 0.0, 0.0, 0.0, -0.6], &device);
        let costs = nn::values(EnvelopeCost::new(&data, &device).cost(nn::tensor(&states, &device), actions));
        for (cost, expected) in costs.iter().zip([0.0, 0.0, 0.5, 1.0, 3.0, 3.0, 2.0]) {
            assert!((cost - expected).abs() < 0.01, "{costs:?}");
        }
    }
}
