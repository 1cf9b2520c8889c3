//! Several networks of one shape as one, so that a GPU computes them all with the launches of one.
//!
//! Each parameter of a stack holds its members' rows, one member after another, and so does a batch. A network by
//! itself is a stack of one.

use crate::params;
use burn::module::Module;
use burn::tensor::Tensor;

pub fn join<M: Module>(members: &[&M]) -> M {
    let mut stack = params::in_graph(members[0]);
    params::replace(&mut stack, join_each(members.iter().map(|member| params::list(*member))));
    stack
}

/// The member at `place` among `count`.
pub fn member<M: Module>(stack: &M, place: usize, count: usize) -> M {
    let mut member = stack.clone();
    params::replace(&mut member, params::list(stack).iter().map(|all| part(all, place, count)).collect());
    member
}

/// Joins the first tensors of all the lists, then the second ones, and so on.
pub(super) fn join_each(lists: impl Iterator<Item = Vec<Tensor<2>>>) -> Vec<Tensor<2>> {
    let lists: Vec<_> = lists.collect();
    (0..lists[0].len())
        .map(|i| Tensor::cat(lists.iter().map(|own| own[i].clone().inner()).collect(), 0))
        .collect()
}

/// One member's rows.
pub(super) fn part(all: &Tensor<2>, place: usize, count: usize) -> Tensor<2> {
    let rows = all.dims()[0] / count;
    all.clone().inner().narrow(0, place * rows, rows)
}

/// Each member's rows of `x`, times its own matrix in `weights`.
pub(super) fn product(x: Tensor<2>, weights: Tensor<2>) -> Tensor<2> {
    let ([rows, inputs], [all_inputs, outputs]) = (x.dims(), weights.dims());
    match all_inputs / inputs {
        1 => x.matmul(weights),
        count => x
            .reshape([count, rows / count, inputs])
            .matmul(weights.reshape([count, inputs, outputs]))
            .reshape([rows, outputs]),
    }
}

/// `values` has a row for each member. This repeats them, so that they can be added to a batch of `rows`.
pub fn for_rows(values: Tensor<2>, rows: usize) -> Tensor<2> {
    match values.dims() {
        [1, _] => values,
        [count, cols] => {
            values.reshape([count, 1, cols]).expand([count, rows / count, cols]).reshape([rows, cols])
        }
    }
}

/// The sum over each member's rows.
pub fn sums(x: Tensor<2>, count: usize) -> Tensor<1> {
    if count == 1 { x.sum() } else { by_member(x, count).sum_dim(1).reshape([count]) }
}

/// The mean over each member's rows.
pub fn means(x: Tensor<2>, count: usize) -> Tensor<1> {
    if count == 1 { x.mean() } else { by_member(x, count).mean_dim(1).reshape([count]) }
}

/// All of each member's numbers in one row.
pub(super) fn by_member(x: Tensor<2>, count: usize) -> Tensor<2> {
    let [rows, cols] = x.dims();
    x.reshape([count, rows / count * cols])
}
