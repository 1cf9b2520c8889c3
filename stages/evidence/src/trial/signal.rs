//! A test signal: binary steps of random length. The plant's own controller acts between them, so even an integrating plant
//! stays near its operating point.

use super::{Block, Control};
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_logs::Standardiser;

const STEPS: usize = 40;
/// Logs that do not show an action's effect do not show its lag either, so the steps cover at least this settling time.
const LEAST_SETTLING: usize = 40;
/// A step lasts from the first to the second of these shares of the settling time, evenly in the logarithm.
const HOLDS: [f32; 2] = [0.1, 1.0];
/// By default a step is this many standard deviations of the logged action, within these shares of its range.
const DEVIATIONS: f32 = 2.0;
const SHARES: [f32; 2] = [0.05, 0.25];

/// `share` is that of its range by which each actuator is stepped.
pub fn test_signal(data: &Dataset, settling_steps: usize, share: Option<f32>, seed: Seed) -> Vec<Block> {
    let (bounds, logged) = (data.about.actions.range(), Standardiser::fit(&data.logs.actions));
    let size = |(col, actuator): (usize, &gelato_logs::Actuator)| {
        let span = 2.0 * bounds.radius(col);
        let amount = share
            .map_or((DEVIATIONS * logged.std[col]).clamp(SHARES[0] * span, SHARES[1] * span), |share| {
                share * span
            });
        actuator.levels.windows(2).map(|pair| pair[1] - pair[0]).fold(amount, f32::max)
    };
    let sizes: Vec<f32> = data.about.actions.actuators().iter().enumerate().map(size).collect();
    let (mut stream, settling) = (seed.stream("signal", 0), settling_steps.max(LEAST_SETTLING) as f32);
    let step = |_| {
        let [held, rest] = [(); 2].map(|()| {
            let share = HOLDS[0] * (HOLDS[1] / HOLDS[0]).powf(0.5 + stream.uniform(0.5));
            (share * settling).ceil() as usize
        });
        let offsets = sizes.iter().map(|size| size.copysign(stream.normal())).collect();
        [
            Block { control: Control::Signal, steps: held, offsets },
            Block { control: Control::Plant, steps: rest, offsets: Vec::new() },
        ]
    };
    (0..STEPS).flat_map(step).collect()
}
