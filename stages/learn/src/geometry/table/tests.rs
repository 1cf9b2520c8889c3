use super::*;
use burn::tensor::{Device, Tensor};
use gelato_base::monitor::Silent;

/// μ_D is the code itself, σ_D is this many times it, and the reward is its square. Geodesics are
/// twice as long as chords, and three times from past 2,000.
struct Line(f32);

impl Surface for Line {
    fn parts(&self, codes: &Matrix) -> Matrix {
        Matrix::from_rows(3, codes.iter().map(|e| [e[0], self.0 * e[0], e[0] * e[0]]))
    }

    fn device(&self) -> Device {
        Device::flex()
    }

    fn geodesics(&self, ends: [Tensor<2>; 2], balance: Balance, _: Solver, _: &Matrix) -> Tensor<2> {
        let [from, to] = ends.map(|codes| self.parts(&nn::matrix(codes)));
        nn::column(
            from.iter()
                .zip(to.iter())
                .map(|(a, b)| if a[0] > 2000.0 { 3.0 } else { 2.0 } * balance.chord(gaps(a, b))),
            &self.device(),
        )
    }
}

fn config(distance: Distance, scaling: Scaling) -> TableConfig {
    TableConfig {
        distance,
        scaling,
        alpha_prox: 0.5,
        balanced: true,
        locality: 1.0,
        reward_weight: 0.0,
        k: 2,
        solver: Solver::default(),
        rollout_curves: None,
    }
}

/// Logged points lie 1 apart below 100 and 10 apart above it, and held-out ones midway between dense
/// neighbours, from 10.5 to 50.5.
fn penalties(config: TableConfig, slope: f32, queries: &[f32]) -> (Scales, Vec<f32>) {
    let column = |values: Vec<f32>| Matrix::new(values, 1);
    let embedding = Embedding {
        codes: column((0..100).chain((100..=1000).step_by(10)).map(|x| x as f32).collect()),
        rows: Vec::new().into(),
        held_out: column((10..=50).map(|x| x as f32 + 0.5).collect()),
    };
    let (line, index, codes) = (Line(slope), Index::exact(&embedding.codes), &column(queries.to_vec()));
    let table = PenaltyTable::build(&line, (&embedding, &index), config, Matrix::empty(1), &Silent).unwrap();
    (
        table.scales,
        table.penalties(
            &line,
            &Queries { codes, parts: &line.parts(codes), found: &index.search(codes, 2) },
            config.rollout_curves,
        ),
    )
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3), "{found:?} is not {expected:?}");
}

#[test]
fn each_scaling_of_each_distance_matches_its_closed_form() {
    // The neighbours lie 0.5 away among the dense points, 5 among the sparse ones, and 45 at 40 past
    // the last, whose two neighbours have their own at 15 and 10. Held-out points have 0.5.
    let queries = [30.5, 505.0, 1040.0];
    for (distance, typical) in [(Distance::Chord, 1.0), (Distance::Geodesic, 2.0), (Distance::Euclidean, 0.5)]
    {
        let paid = |scaling| penalties(config(distance, scaling), 0.01, &queries);
        assert_close(&paid(Scaling::Local).1, &[0.0, 0.0, (45.0 / 12.5 - 0.5) / 0.5]);
        assert_close(&paid(Scaling::Global).1, &[0.0, 9.0, 89.0]);
        assert_close(&paid(Scaling::Max).1, &[1.0, 10.0, 90.0]);
        assert_close(&[paid(Scaling::Global).0.scale], &[typical]);
    }
    let (_, paid) = penalties(config(Distance::Variance, Scaling::Local), 0.01, &queries);
    assert_close(&paid, &queries.map(|e| e / 30.5 - 1.0));
}

#[test]
fn locality_is_the_power_of_the_neighbours_own_distance() {
    // As above. Sparse points have their own at 10, and dense ones at 1.
    for (locality, expected) in [
        (0.0, [0.0, 9.0, 89.0]),
        (0.5, [0.0, 10f32.sqrt() - 1.0, 180.0 / (15f32.sqrt() + 10f32.sqrt()) - 1.0]),
    ] {
        let config = TableConfig { locality, ..config(Distance::Chord, Scaling::Local) };
        assert_close(&penalties(config, 0.01, &[30.5, 505.0, 1040.0]).1, &expected);
    }
}

#[test]
fn unbalanced_parts_are_weighted_by_alpha_alone() {
    let config =
        TableConfig { alpha_prox: 0.64, balanced: false, ..config(Distance::Chord, Scaling::Global) };
    assert_close(&penalties(config, 0.25, &[0.0]).0.balance.factors, &[0.8, 0.6, 0.0]);
}

#[test]
fn the_parts_are_balanced_and_a_constant_one_is_dropped() {
    let global = config(Distance::Chord, Scaling::Global);
    let (scales, _) = penalties(TableConfig { alpha_prox: 0.64, ..global }, 0.25, &[0.0]);
    assert_close(&scales.balance.factors, &[0.8 / 0.5, 0.6 / 0.125, 0.0]);
    let (scales, paid) = penalties(TableConfig { alpha_prox: 0.0, ..global }, 0.0, &[505.0, f32::NAN]);
    assert_close(&[scales.balance.factors[1], paid[0]], &[0.0, 9.0]);
    assert!(paid[1].is_nan());
}

#[test]
fn the_rewards_metric_measures_differences_in_reward() {
    // The mean of |e² − (e ± ½)²| is e.
    let config = TableConfig { reward_weight: 1.0, ..config(Distance::Chord, Scaling::Global) };
    assert_close(&penalties(config, 0.25, &[20.5, 91.5]).1, &[0.0, 2.0]);
}

#[test]
fn a_few_solved_curves_give_near_and_far_steps_their_own_stretch() {
    let mut queries = Vec::from_iter((0..400).map(|i| if i % 2 == 0 { 0.3 } else { 3000.0 } + i as f32));
    queries.push(f32::NAN);
    let paid = |rollout_curves| {
        penalties(
            TableConfig { rollout_curves, ..config(Distance::Geodesic, Scaling::Local) },
            0.01,
            &queries,
        )
        .1
    };
    let (solved, estimated) = (paid(None), paid(Some(2 * STRATUM)));
    assert_close(&estimated[..400], &solved[..400]);
    assert!(estimated[400].is_nan());
}
