use super::*;
use gelato_base::sampling::Seed;
use gelato_logs::formula::Expression;
use proptest::prelude::*;

const FORMULA: &str = "abs(a) * tanh(b) + max(a, b)^2 / (2 + cos(a)) - sqrt(1 + b^2) + log(3 + sin(a * b)) \
                       + min(exp(-a), 2)^1.5 + (1 + a^2)^tanh(b)";

/// A formula of a small network's outputs, summed over the lanes, with its gradient.
fn loss(parameters: &[f32], seed: Seed) -> (f64, Vec<f32>) {
    let (mut tape, mut stream) = (Tape::default(), seed.stream("inputs", 0));
    tape.restart(parameters);
    let inputs = [(); 2].map(|()| tape.given(Lanes::of(|_| stream.normal())));
    let outputs = tape.layer(&tape.layer(&inputs, 3, 0, true), 2, 9, false);
    let of_mention = |mention: &Expression<String>| usize::from(mention.column().unwrap() == "b");
    let formula = Expression::parse(FORMULA).unwrap();
    let loss = formula.compute(inputs[0], &|mention| outputs[of_mention(mention)]);
    let plain =
        |lane: usize| formula.evaluate(&|mention| outputs[of_mention(mention)].value().0[lane].into());
    assert!((0..LANES).all(|lane| (plain(lane) - f64::from(loss.value().0[lane])).abs() < 1e-4));
    ((0..LANES).map(plain).sum(), loss.gradient())
}

proptest! {
    #![proptest_config(gelato_base::cases!(16))]

    #[test]
    fn the_gradient_is_that_of_finite_differences(seed: u64) {
        let seed = Seed::new(seed);
        let parameters = seed.stream("parameters", 0).normals(1, 17).map(|_, x| 0.5 * x).values().to_vec();
        let (_, gradient) = loss(&parameters, seed);
        let slope = |at: usize| {
            let [above, below] = [1e-3, -1e-3].map(|step| {
                let mut moved = parameters.clone();
                moved[at] += step;
                loss(&moved, seed).0
            });
            (above - below) / 2e-3
        };
        // A kink may lie within a step.
        let error: f64 = (0..17).map(|at| (slope(at) - f64::from(gradient[at])).abs()).sum();
        prop_assert!(error < 0.03 * gradient.iter().map(|&x| f64::from(x.abs())).sum::<f64>(), "{error}");
    }
}

#[test]
fn a_held_action_passes_only_a_gradient_that_would_free_it() {
    let gradient = |sign: f32| {
        let mut tape = Tape::default();
        tape.restart(&[0.0, 5.0]);
        let wanted = tape.layer(&[tape.number(0.0)], 1, 0, false)[0];
        tape.sum(0.0, [(wanted.clamped(0.0, 1.0).instead_of(wanted), sign)]).gradient()[1]
    };
    assert!(gradient(1.0) > 0.0 && gradient(-1.0) == 0.0);
}
