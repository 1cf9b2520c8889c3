//! Every kernel against the plain burn operations that it replaces, gradients included.

use super::fuse::{Kernel, apply};

use super::columns::Columns;
use super::dense::Dense;
use super::formula::Elementwise;
use super::network::{Layer, gradients, network, plain};
use super::norm::DenseNormRelu;
use super::{Activation, AdamStep, Formula, Precision, Real, blend, clip_norm, simd, update};
use crate::{tensor, values};
use burn::tensor::{Device, Tensor};
use gelato_base::sampling::{Seed, Stream};
use proptest::prelude::*;

fn draw(stream: &mut Stream, [rows, cols]: [usize; 2]) -> Tensor<2> {
    tensor(&stream.normals(rows, cols), &Device::flex())
}

fn assert_close(ours: Tensor<2>, plain: Tensor<2>) {
    assert_eq!(ours.dims(), plain.dims());
    for (a, b) in values(ours).into_iter().zip(values(plain)) {
        assert!((a - b).abs() <= 2e-4 * (1.0 + b.abs()), "{a} is not {b}");
    }
}

fn compare<const N: usize>(kernel: impl Kernel<N>, shapes: [[usize; 2]; N], seed: u64) {
    let mut stream = Seed::new(seed).stream("inputs", 0);
    let inputs = shapes.map(|shape| draw(&mut stream, shape));
    let expected = kernel.plain(inputs.clone());
    assert_close(apply(kernel, inputs.clone()), expected.clone());

    let cotangent = draw(&mut stream, expected.dims());
    let gradients = |f: &dyn Fn([Tensor<2>; N]) -> Tensor<2>| {
        let leaves = inputs.clone().map(|x| x.autodiff().require_grad());
        // The transposition hands the kernel a gradient that is not contiguous.
        let grads = (f(leaves.clone()).transpose() * cotangent.clone().transpose()).sum().backward();
        leaves.map(|leaf| leaf.grad(&grads).unwrap())
    };
    for (ours, plain) in gradients(&|x| apply(kernel, x)).into_iter().zip(gradients(&|x| kernel.plain(x))) {
        assert_close(ours, plain);
    }
}

/// Has every operation that a formula can have.
#[derive(Clone, Copy, Debug)]
struct Everything;

impl Formula<3> for Everything {
    fn of<R: Real>(self, [a, b, c]: [R; 3]) -> R {
        let positive = (b.clone() * 3.0).softplus() + 0.5;
        (a.clone() - 0.2).tanh() / positive.clone() - positive.ln() * c.clone().sigmoid()
            + (-c).exp() * a.fixed()
            + b.square()
    }
}

proptest! {
    #![proptest_config(gelato_base::cases!(32))]

    #[test]
    fn dense_matches(rows in 1..40usize, inputs in 1..40usize, outputs in 1..40usize, seed: u64) {
        for activation in [Activation::None, Activation::Relu, Activation::Silu] {
            let kernel = Dense { activation, precision: Precision::Full };
            compare(kernel, [[rows, inputs], [inputs, outputs], [1, outputs]], seed);
        }
    }

    #[test]
    fn norm_matches(rows in 1..20usize, cols in 4..70usize, seed: u64) {
        compare(DenseNormRelu(Precision::Full), [[rows, 7], [7, cols], [1, cols], [1, cols], [1, cols]], seed);
    }

    #[test]
    fn a_formula_matches(rows in 1..40usize, cols in 1..20usize, seed: u64) {
        compare(Elementwise(Everything), [[rows, cols]; 3], seed);
    }

    #[test]
    fn columns_match(rows in 1..9usize, [start, count, rest] in [0..4usize, 1..9, 0..4], seed: u64) {
        compare(Columns { start, count }, [[rows, start + count + rest]], seed);
    }

    #[test]
    fn updates_match(rows in 1..9usize, cols in 1..30usize, count in 1..500u32, max_norm in 0.1..30f32, seed: u64) {
        let mut stream = Seed::new(seed).stream("inputs", 0);
        let [w, g, m, v] = [(); 4].map(|()| draw(&mut stream, [rows, cols]));
        let pace = crate::column(update::adam_pace(0.01, count), &w.device()).reshape([1, 2]);
        let (step, moments) = (AdamStep::new(pace), [m, v.square()]);
        let ours = step.apply(w.clone(), g.clone(), moments.clone());
        let plain = step.plain(w.clone(), g.clone(), moments);
        assert_close(ours.0, plain.0);
        ours.1.into_iter().zip(plain.1).for_each(|(a, b)| assert_close(a, b));
        assert_close(blend(w.clone(), g.clone(), 0.25), w.clone() * 0.75 + g.clone() * 0.25);
        let clipped = clip_norm(vec![w.clone(), g.clone()], max_norm);
        clipped.into_iter().zip(update::plain_clip_norm(vec![w, g], max_norm)).for_each(|(a, b)| assert_close(a, b));
    }
}

#[test]
fn rows_with_no_gradient_are_skipped_and_nothing_changes() {
    let mut stream = Seed::new(0).stream("inputs", 0);
    let [x, weight, bias, gain, shift] =
        [[9, 7], [7, 20], [1, 20], [1, 20], [1, 20]].map(|shape| draw(&mut stream, shape));
    for every in [1, 3, 100] {
        let weights = crate::column((1..=9).map(|row| f32::from(row % every == 0)), &Device::flex());
        let gradient = |f: fn(DenseNormRelu, [Tensor<2>; 5]) -> Tensor<2>| {
            let x = x.clone().autodiff().require_grad();
            let y = f(
                DenseNormRelu(Precision::Full),
                [x.clone(), weight.clone(), bias.clone(), gain.clone(), shift.clone()],
            );
            x.grad(&(y * weights.clone()).sum().backward()).unwrap()
        };
        assert_close(gradient(apply), gradient(Kernel::plain));
    }
}

/// A layer of each kind and a skip, with weights that are in the graph or outside it.
fn layers(weights: &[Tensor<2>]) -> (Vec<Layer>, Option<Layer>) {
    let dense = |at: usize, activation| {
        Layer::Dense([0, 1].map(|i| weights[at + i].clone()), activation, Precision::Full)
    };
    let normalised = Layer::Normalised([0, 1, 2, 3].map(|i| weights[i].clone()), Precision::Full);
    let layers =
        vec![normalised, dense(4, Activation::Silu), dense(6, Activation::Relu), dense(8, Activation::None)];
    (layers, Some(dense(10, Activation::None)))
}

#[test]
fn a_network_that_is_used_twice_matches_with_all_its_gradients() {
    let mut stream = Seed::new(0).stream("inputs", 0);
    let shapes =
        [[3, 9], [1, 9], [1, 9], [1, 9], [9, 5], [1, 5], [5, 6], [1, 6], [6, 3], [1, 3], [3, 3], [1, 3]];
    let weights = shapes.map(|shape| draw(&mut stream, shape) * 0.4);
    type Run = fn(Tensor<2>, Vec<Layer>, Option<Layer>) -> Tensor<2>;
    let twice = |run: Run, x: Tensor<2>, weights: &[Tensor<2>]| {
        (0..2).fold(x, |x, _| {
            let (layers, skip) = layers(weights);
            run(x, layers, skip)
        })
    };
    // The longer batch is shared between threads.
    for rows in [11, 700] {
        let x = draw(&mut stream, [rows, 3]);
        assert_close(twice(network, x.clone(), &weights), twice(plain, x.clone(), &weights));

        let leaves: Vec<_> =
            weights.iter().chain([&x]).map(|own| own.clone().autodiff().require_grad()).collect();
        let expected = twice(plain, leaves[12].clone(), &leaves).square().mean().backward();
        for (learns, tracks_input) in [(true, true), (true, false), (false, true)] {
            let own = weights.clone().map(|own| if learns { own.autodiff() } else { own });
            let x = if tracks_input { x.clone().autodiff().require_grad() } else { x.clone() };
            let wanted: Vec<_> =
                own.iter().chain([&x]).zip(&leaves).filter(|(own, _)| own.is_autodiff()).collect();
            let loss = twice(network, x.clone(), &own).square().mean();
            let found = gradients(loss, wanted.iter().map(|&(own, _)| own.clone()).collect());
            for (found, (_, leaf)) in found.into_iter().zip(wanted) {
                assert_close(found, leaf.grad(&expected).unwrap());
            }
        }
    }
}

#[test]
fn series_match_the_standard_library_over_their_whole_range() {
    for i in 0..=10_000 {
        let t = i as f32 / 10_000.0;
        let x = 174.0 * t - 87.0;
        assert!((simd::exp(x) / x.exp() - 1.0).abs() < 5e-7, "exp({x})");
        assert!((simd::ln(x.exp()) - x).abs() < 5e-7 * (1.0 + x.abs()), "ln(exp({x}))");
        assert!((simd::ln_1p(t) - t.ln_1p()).abs() <= 5e-7 * t, "ln_1p({t})");
    }
    assert!(simd::exp(f32::NAN).is_nan() && simd::relu(f32::NAN).is_nan());
    assert!([0.0, -1.0, f32::INFINITY, f32::NAN].into_iter().all(|x| simd::ln(x).is_nan()));
}

#[test]
fn a_slice_of_a_larger_tensor_is_read_in_place_of_the_whole() {
    let x = draw(&mut Seed::new(0).stream("x", 0), [6, 5]);
    for part in [x.clone().narrow(0, 0, 2), x.clone().narrow(0, 3, 2), x.narrow(1, 1, 3)] {
        assert_close(super::tanh(part.clone()), Tensor::tanh(part));
    }
}
