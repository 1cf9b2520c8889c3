use super::*;
use crate::testing::{Past, dataset, delayed, pi, simulate};
use crate::{SystemSettings, identify};
use gelato_base::arrays::stats;
use gelato_base::monitor::Silent;
use gelato_base::sampling::Stream;

/// The action of a design's network.
fn act(design: &Design, past: &Past) -> f32 {
    let earlier = (1..=design.history).flat_map(|lag| past.at(lag));
    let seen = Vec::from_iter(past.at(0)[..4].iter().copied().chain(earlier));
    let mut values = design.scale.apply(Matrix::from_rows(seen.len(), [seen])).values().to_vec();
    for (at, (weights, biases)) in design.layers.iter().enumerate() {
        let rectified = |x: &f32| if at == 0 { *x } else { x.max(0.0) };
        let output = |(row, bias): (&[f32], &f32)| {
            bias + row.iter().zip(&values).map(|(w, x)| w * rectified(x)).sum::<f32>()
        };
        values = weights.iter().zip(biases).map(output).collect();
    }
    values[0]
}

fn designed<T>(past: &Past, reward: &str, design: impl FnOnce(&Designer) -> T) -> T {
    let data = dataset(past, reward);
    let system = identify(&SystemSettings { degree: 1, seed: 0 }, &data).unwrap();
    design(&Designer::new(
        &data.remembering(0).unwrap(),
        &system,
        &TuningSettings { calm: 0.0, seed: 0 },
        &Silent,
    ))
}

#[test]
fn descent_reaches_the_cost_of_the_linear_quadratic_regulator() {
    let plant =
        |past: &Past, stream: &mut Stream| 0.9 * past.at(0)[0] + 0.5 * past.at(0)[4] + 0.1 * stream.normal();
    let logs = simulate(4000, |_, stream| stream.uniform(0.3), plant);
    let cost = |design: &Design| {
        stats::mean(
            simulate(20_000, |past, _| act(design, past), plant).0.iter().map(|[y, .., u]| y * y + u * u),
        )
    };
    // Riccati's equation.
    let optimal =
        0.01 * (0..200).fold(1.0, |p: f64, _| 1.0 + 0.81 * p - (0.45 * p).powi(2) / (1.0 + 0.25 * p));
    for hidden in [vec![], vec![8, 8]] {
        let settings = DescentSettings { steps: 400, learning_rate: 0.01, hidden, calm: 0.0, seed: 0 };
        let (design, _) = designed(&logs, "-next(y)^2 - u^2", |own| own.descent(&settings).unwrap());
        assert!((0.97..1.1).contains(&(cost(&design) / optimal)), "{} against {optimal}", cost(&design));
    }
    assert!(designed(&logs, "-next(y)^2 - u^2", |own| own.pid().unwrap().is_none()
        && own.mpc().unwrap().is_none()));
}

#[test]
fn the_pid_is_what_its_gains_say_and_neither_it_nor_mpc_leaves_an_offset() {
    let logs = simulate(6000, pi, delayed());
    let ((pid, loops), (mpc, _)) = designed(&logs, "-abs(next(y) - r)", |own| {
        (own.pid().unwrap().unwrap(), own.mpc().unwrap().unwrap())
    });
    let [Loop { gain, integral_steps, derivative_steps, offset, feedforward, .. }] = &loops[..] else {
        panic!()
    };
    let typed = |past: &Past, _: &mut Stream| {
        let [now, last, earlier] = [0, 1, 2].map(|lag| past.at(lag).map(f64::from));
        let [error, last_error] = [now, last].map(|[y, r, ..]| r + offset - y);
        let feedback = error - last_error + error / integral_steps
            - derivative_steps * (now[0] - 2.0 * last[0] + earlier[0]);
        (last[4]
            + gain * feedback
            + feedforward.iter().map(|&(col, gain)| gain * (now[col] - last[col])).sum::<f64>())
            as f32
    };
    let error = |past: Past| stats::mean(past.0.iter().map(|[y, r, ..]| (y - r).abs()));
    let [of_logs, of_gains] = [error(logs), error(simulate(6000, typed, delayed()))];
    let [of_pid, of_mpc] =
        [&pid, &mpc].map(|design| error(simulate(6000, |past, _| act(design, past), delayed())));
    assert!(
        (of_gains / of_pid - 1.0).abs() < 0.02 && of_mpc < of_pid && of_pid < 0.7 * of_logs,
        "{of_logs} {of_gains} {of_pid} {of_mpc}"
    );

    for design in [pid, mpc] {
        let mut plant = delayed();
        let loaded = simulate(6000, |past, _| act(&design, past), |past, stream| plant(past, stream) + 0.5);
        assert!(stats::mean(loaded.0[100..].iter().map(|[y, r, ..]| y - r)).abs() < 0.04);
    }
}
