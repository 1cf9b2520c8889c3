//! Taking in a policy that was trained elsewhere, so that it can be judged and exported like one of gelato's.

use super::{Policy, Steering};
use anyhow::{Result, ensure};
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_control::goal::Controls;
use gelato_control::{Controller, Layout};
use gelato_nn::{self as nn, Dense, Init};
use std::sync::Arc;

impl Policy {
    /// The policy that acts just as this one does, but takes the inputs of `data` and standardises them as it does.
    /// It ignores any history and derived observations that this one lacks. No limit is built into it.
    pub fn adopted(mut self, data: &Dataset) -> Result<Self> {
        if self.regulates {
            let Layout { reading, derived, bounds, .. } = data.remembering(self.history)?.layout();
            let own = self.layout();
            ensure!(
                (own.reading, &own.derived, own.bounds.cols()) == (reading, &derived, bounds.cols())
                    && own.history >= data.about.history,
                "the regulator was made for other observations than the dataset's"
            );
            return Ok(self);
        }
        let (width, coding) = (self.standardiser.mean.len(), &data.about.actions);
        let fits_history =
            (0..=data.about.history).any(|history| width == Layout { history, ..data.layout() }.stacked());
        ensure!(
            (fits_history && self.derived.count() == 0)
                || (width == data.obs_dim()
                    && (self.derived.count() == 0 || self.derived == data.goal.derived)),
            hinted(
                format!(
                    "the policy takes {width} observations, which are not the dataset's {}",
                    data.obs_dim()
                ),
                "it takes the dataset's `obs_columns`, or only those of one reading"
            )
        );
        ensure!(
            self.actor.action_dim() == coding.width(),
            hinted(
                format!(
                    "the policy has {} outputs, and the dataset's actions need {}",
                    self.actor.action_dim(),
                    coding.width()
                ),
                "its last layer has one output for each amount, and one for each level of a choice"
            )
        );

        let controls = match self.controls() {
            Some(own) => Some(Controls { coding: coding.clone(), ..own.clone() }),
            // A file gives each output its bounds, and those of a choice's outputs say nothing.
            None => {
                let mut controls = Controls::free(coding);
                for (col, actuator) in
                    coding.actuators().iter().enumerate().filter(|(_, own)| !own.is_discrete())
                {
                    controls.bounds.low[col] = self.bounds.low[actuator.coded.start];
                    controls.bounds.high[col] = self.bounds.high[actuator.coded.start];
                }
                (coding.has_choices() || controls != Controls::free(coding)).then_some(controls)
            }
        };
        let (old, new) = (&self.standardiser, &data.about.standardiser);
        let init = Init::new(Seed::new(0), &self.actor.mean.bias.device());
        let restandardised = |layer: &Dense| {
            let (weight, mut bias) = (nn::matrix(layer.weight.val()), nn::matrix(layer.bias.val()));
            let mut widened = Matrix::new(vec![0.0; new.mean.len() * weight.cols()], weight.cols());
            for (input, weights) in weight.iter().enumerate() {
                for (output, weight) in weights.iter().enumerate() {
                    widened.row_mut(input)[output] = weight * (new.std[input] / old.std[input]);
                    bias.row_mut(0)[output] += weight * (new.mean[input] - old.mean[input]) / old.std[input];
                }
            }
            Dense::of(init.param(&widened), init.param(&bias))
        };
        let actor = &mut self.actor;
        match actor.layers.first_mut() {
            Some(first) => *first = restandardised(first),
            None => {
                (actor.mean, actor.log_std) = (restandardised(&actor.mean), restandardised(&actor.log_std))
            }
        }
        let bounds = controls.as_ref().map(|controls| controls.bounds.clone());
        actor.steering = controls.map(|controls| Arc::new(Steering::new(controls, new.clone())));
        let adopted = Self::trained_on(actor, data);
        Ok(Self { bounds: bounds.unwrap_or(adopted.bounds.clone()), ..adopted })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Actor;
    use gelato_logs::{ActionCoding, Bounds, Ending, Logs, Standardiser};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(gelato_base::cases!(24))]

        #[test]
        fn it_acts_as_before_whatever_the_datasets_scales_bounds_and_history(depth in 0..3usize, history in 0..3usize, seed: u64) {
            let (seed, device) = (Seed::new(seed), gelato_nn::test_device());
            let mut stream = seed.stream("logs", 0);
            let observations = stream.normals(50, 3).map(|col, x| 10.0 * col as f32 + 4.0 * x);
            let logs = Logs::new(observations, stream.normals(50, 2), vec![0.0; 50], vec![Ending::Continues; 50]);
            let bounds = Bounds::of(&logs.actions);
            let logs = Layout::new(3, history, bounds.clone()).apply(&logs);
            let mut data = Dataset::new(logs, ActionCoding::Box(bounds), None).unwrap();
            data.about.history = history;

            let actor = Actor::new(3, &vec![8; depth], 2, &mut Init::new(seed, &device));
            let scales = Standardiser { mean: vec![1.0, 9.0, 25.0], std: vec![2.0, 0.5, 7.0] };
            let foreign = Policy::new(&actor, scales, Bounds { low: vec![-5.0, 0.0], high: vec![1.0, 0.5] });
            let adopted = foreign.clone().adopted(&data).unwrap();
            prop_assert_eq!(&adopted.standardiser, &data.about.standardiser);
            let all = &data.logs.observations;
            let expected = foreign.actions(&all.columns(0..3), None);
            let seen = nn::matrix(adopted.actor.forward(nn::tensor(&adopted.standardiser.apply(all.clone()), &device)).mean_action());
            let pairs = [(adopted.actions(all, None), expected.clone()), (seen, data.about.actions.unclipped(expected))];
            for (own, theirs) in pairs {
                prop_assert!(own.values().iter().zip(theirs.values()).all(|(a, b)| (a - b).abs() < 1e-4));
            }
        }
    }
}
