//! Each product against sums in `f64`.

use super::*;
use gelato_base::sampling::Seed;
use proptest::prelude::*;

fn operand(values: &[f32], [rows, cols]: [usize; 2], turned: bool) -> Operand<'_> {
    match turned {
        true => Operand::row_major(values, [cols, rows]).transposed(),
        false => Operand::row_major(values, [rows, cols]),
    }
}

fn by_definition(a: Operand, b: Operand, finish: Finish, round: fn(f32) -> f32) -> Vec<f32> {
    let at = |x: Operand, i: usize, j: usize| f64::from(round(x.values[i * x.strides[0] + j * x.strides[1]]));
    let entry = |i, j| {
        let sum = (0..a.shape[1]).map(|k| at(a, i, k) * at(b, k, j)).sum::<f64>() as f32;
        let sum = sum + finish.bias.map_or(0.0, |bias| bias[j]);
        if finish.relu { sum.max(0.0) } else { sum }
    };
    (0..a.shape[0]).flat_map(|i| (0..b.shape[1]).map(move |j| entry(i, j))).collect()
}

fn is_close(found: &[f32], expected: &[f32]) -> bool {
    found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4)
}

fn size() -> impl Strategy<Value = usize> {
    prop_oneof![1..3usize, 1..20usize, 1..140usize]
}

proptest! {
    #![proptest_config(gelato_base::cases!(256))]

    #[test]
    fn products_of_any_shape_and_layout_are_right([m, k, n] in [size(), size(), size()], flags: [bool; 4], seed: u64) {
        let mut stream = Seed::new(seed).stream("factors", 0);
        let [a, b, bias] = [m * k, k * n, n].map(|count| stream.normals(1, count));
        let (a, b) = (operand(a.values(), [m, k], flags[0]), operand(b.values(), [k, n], flags[1]));
        let finish = Finish { bias: flags[2].then_some(bias.values()), relu: flags[3] };
        let expected = by_definition(a, b, finish, |x| x);
        prop_assert!(is_close(&product(a, b, finish, Precision::Full), &expected));
        prop_assert!(is_close(&portable(a, b, finish), &expected));
    }

    #[test]
    fn a_rounded_product_is_that_of_the_rounded_factors([m, k, n] in [60..100usize, 60..100, 60..100], flags: [bool; 2], seed: u64) {
        let mut stream = Seed::new(seed).stream("factors", 0);
        let [a, b] = [m * k, k * n].map(|count| stream.normals(1, count));
        let (a, b) = (operand(a.values(), [m, k], flags[0]), operand(b.values(), [k, n], flags[1]));
        let round: fn(f32) -> f32 = |x| x;
        #[cfg(target_arch = "x86_64")]
        let round = if bf16::pays(a, b) { |x| half::bf16::from_f32(x).to_f32() } else { round };
        let finish = Finish::default();
        prop_assert!(is_close(&product(a, b, finish, Precision::Rounded), &by_definition(a, b, finish, round)));
    }
}

#[test]
fn a_number_that_is_broken_stays_so_through_relu_and_in_its_own_row() {
    let (mut a, b) = (vec![1.0; 70 * 70], vec![-1.0; 70 * 70]);
    a[75] = f32::NAN;
    for precision in [Precision::Full, Precision::Rounded] {
        let [a, b] = [&a, &b].map(|x| Operand::row_major(x, [70, 70]));
        let out = product(a, b, Finish { bias: None, relu: true }, precision);
        assert!(out.iter().enumerate().all(|(i, &y)| if i / 70 == 1 { y.is_nan() } else { y == 0.0 }));
    }
}
