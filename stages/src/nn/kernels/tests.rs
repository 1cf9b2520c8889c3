//! Every kernel against the plain burn operations that it replaces, gradients included.

use super::fuse::{Kernel, apply};

use super::{
    AdamStep, blend, clip_norm, dense::Dense, norm::DenseNormRelu, pointwise::Pointwise, simd, update,
};
use crate::nn::{tensor, values};
use crate::sampling::{Seed, Stream};
use burn::tensor::{Device, Tensor};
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

proptest! {
    #![proptest_config(crate::testing::cases(32))]

    #[test]
    fn dense_matches(rows in 1..40usize, inputs in 1..40usize, outputs in 1..40usize, relu: bool, seed: u64) {
        compare(Dense { relu }, [[rows, inputs], [inputs, outputs], [1, outputs]], seed);
    }

    #[test]
    fn norm_matches(rows in 1..20usize, cols in 4..70usize, seed: u64) {
        compare(DenseNormRelu, [[rows, 7], [7, cols], [1, cols], [1, cols], [1, cols]], seed);
    }

    #[test]
    fn pointwise_functions_match(rows in 1..20usize, cols in 1..20usize, seed: u64) {
        for kernel in [Pointwise::Exp, Pointwise::Tanh, Pointwise::Softplus, Pointwise::Silu] {
            compare(kernel, [[rows, cols]], seed);
        }
    }

    #[test]
    fn updates_match(rows in 1..9usize, cols in 1..30usize, count in 1..500u32, max_norm in 0.1..30f32, seed: u64) {
        let mut stream = Seed::new(seed).stream("inputs", 0);
        let [w, g, m, v] = [(); 4].map(|()| draw(&mut stream, [rows, cols]));
        let (step, moments) = (AdamStep::new(0.01, count), [m, v.square()]);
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
        let weights = crate::nn::column((1..=9).map(|row| f32::from(row % every == 0)), &Device::flex());
        let gradient = |f: fn(DenseNormRelu, [Tensor<2>; 5]) -> Tensor<2>| {
            let x = x.clone().autodiff().require_grad();
            let y = f(DenseNormRelu, [x.clone(), weight.clone(), bias.clone(), gain.clone(), shift.clone()]);
            x.grad(&(y * weights.clone()).sum().backward()).unwrap()
        };
        assert_close(gradient(apply), gradient(Kernel::plain));
    }
}

#[test]
fn a_batch_that_threads_share_matches() {
    compare(Dense { relu: true }, [[700, 3], [3, 20], [1, 20]], 0);
}

#[test]
fn series_match_the_standard_library_over_their_whole_range() {
    for i in 0..=10_000 {
        let t = i as f32 / 10_000.0;
        let x = 174.0 * t - 87.0;
        assert!((simd::exp(x) / x.exp() - 1.0).abs() < 5e-7, "exp({x})");
        assert!((simd::ln_1p(t) - t.ln_1p()).abs() <= 5e-7 * t, "ln_1p({t})");
    }
    assert!(simd::exp(f32::NAN).is_nan() && simd::relu(f32::NAN).is_nan());
}

#[test]
fn a_slice_of_a_larger_tensor_is_read_in_place_of_the_whole() {
    let x = draw(&mut Seed::new(0).stream("x", 0), [6, 5]);
    for part in [x.clone().narrow(0, 0, 2), x.clone().narrow(0, 3, 2), x.narrow(1, 1, 3)] {
        assert_close(super::tanh(part.clone()), part.tanh());
    }
}
