//! Small plants with known laws.

use gelato_base::arrays::Matrix;
use gelato_base::sampling::{Seed, Stream};
use gelato_control::Dataset;
use gelato_control::goal::GoalText;
use gelato_logs::{ActionCoding, Bounds, ColumnNames, Logs};

/// The steps so far, as `y`, a setpoint `r`, a measured disturbance `w`, an idle column `z`, and the action `u`.
pub struct Past(pub Vec<[f32; 5]>);

impl Past {
    pub fn at(&self, lag: usize) -> [f32; 5] {
        self.0[self.0.len().saturating_sub(1 + lag)]
    }
}

/// `controller` sees the past with a last action that is not chosen yet. `plant` gives the next `y`.
pub fn simulate(
    steps: usize,
    mut controller: impl FnMut(&Past, &mut Stream) -> f32,
    mut plant: impl FnMut(&Past, &mut Stream) -> f32,
) -> Past {
    let (mut past, mut stream) = (Past(vec![[0.0; 5]]), Seed::new(0).stream("plant", 0));
    for t in 0..steps {
        past.0[t][4] = controller(&past, &mut stream).clamp(-4.0, 4.0);
        let [_, r, w, _, _] = past.0[t];
        let r = if stream.below(60) == 0 { stream.uniform(1.0) } else { r };
        past.0.push([plant(&past, &mut stream), r, 0.9 * w + 0.2 * stream.normal(), stream.normal(), 0.0]);
    }
    past
}

pub fn dataset(past: &Past, reward: &str) -> Dataset {
    let (rows, steps) = (Matrix::from_rows(5, &past.0), past.0.len() - 1);
    let logs =
        Logs::episode(&rows.columns(0..4), rows.columns([4]).select(0..steps), vec![0.0; steps], false);
    let mut data =
        Dataset::new(logs, ActionCoding::Box(Bounds { low: vec![-4.0], high: vec![4.0] }), None).unwrap();
    data.about.exogenous = vec![1, 2, 3];
    let names = ColumnNames {
        observations: ["y", "r", "w", "z"].map(String::from).into(),
        actions: vec!["u".into()],
    };
    let text = GoalText { reward: Some(reward), limits: &[], derived: &Default::default() };
    let goal = text.bind_to(&data, &names, &Default::default()).unwrap();
    data.with_goal(goal, None).unwrap()
}

/// A PI controller with no noise.
pub fn pi(past: &Past, _: &mut Stream) -> f32 {
    let [[y, r, ..], [last_y, last_r, .., u]] = [0, 1].map(|lag| past.at(lag));
    u + 0.15 * ((r - y) - (last_r - last_y)) + 0.03 * (r - y)
}

/// `y′ = 0.8 y + 0.5 u₋₂ + 0.3 w`, with a load that drifts unmeasured.
pub fn delayed() -> impl FnMut(&Past, &mut Stream) -> f32 {
    let mut load = 0.0;
    move |past, stream| {
        load = 0.999 * load + 0.005 * stream.normal();
        0.8 * past.at(0)[0] + 0.5 * past.at(2)[4] + 0.3 * past.at(0)[2] + load + 0.01 * stream.normal()
    }
}
