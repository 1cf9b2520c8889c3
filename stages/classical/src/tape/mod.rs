//! Reverse-mode differentiation of a closed loop, for 32 episodes abreast.
//!
//! A step of a plant is a few hundred tiny operations. A tensor library would spend far longer dispatching them.

mod backward;
mod number;
#[cfg(test)]
mod tests;

use gelato_nn::kernels::vectorised;
use std::cell::RefCell;
use std::ops::Range;

/// The episodes that are computed together.
pub const LANES: usize = 32;

/// One number for each episode.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(64))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);

    #[inline(always)]
    pub fn of(mut value: impl FnMut(usize) -> f32) -> Self {
        let mut own = Self::ZERO;
        for (lane, own) in own.0.iter_mut().enumerate() {
            *own = value(lane);
        }
        own
    }

    #[inline(always)]
    fn add_scaled(&mut self, other: &Self, weight: f32) {
        *self = Self::of(
            #[inline(always)]
            |lane| self.0[lane] + weight * other.0[lane],
        );
        across_lanes();
    }
}

/// In a loop over values, it makes the compiler vectorise each one's lanes. It would otherwise vectorise the loop, and
/// gather every lane from far apart, which takes several times as long.
#[inline(always)]
fn across_lanes() {
    std::hint::black_box(());
}

/// How a value was computed, from those at earlier places.
#[derive(Clone, Copy)]
enum Node {
    /// A constant, or an output of a layer but its first.
    Given,
    /// A weighted sum of these of the tape's `terms`.
    Sum(u32, u32),
    Product(u32, u32),
    /// A function of the first, whose slope is the second.
    Function(u32, u32),
    /// The second where the first is 1, and the third where it is 0.
    Select(u32, u32, u32),
    /// An action, and the one that was wanted before the limits.
    Limited(u32, u32),
    /// The first output of this one of the tape's `layers`.
    Layer(u32),
}

/// A dense layer. Its parameters are a row for each output: the weights, and then the bias.
struct Layer {
    inputs: Range<usize>,
    outputs: usize,
    first_parameter: usize,
    rectifies: bool,
}

#[derive(Default)]
struct Recording {
    values: Vec<Lanes>,
    nodes: Vec<Node>,
    terms: Vec<(u32, f32)>,
    layers: Vec<Layer>,
    parameters: Vec<f32>,
    gradients: Vec<Lanes>,
}

#[derive(Default)]
pub struct Tape(RefCell<Recording>);

/// A value on a tape.
#[derive(Clone, Copy)]
pub struct Var<'t> {
    tape: &'t Tape,
    place: u32,
}

impl Recording {
    #[inline(always)]
    fn push(&mut self, value: Lanes, node: Node) -> u32 {
        self.values.push(value);
        self.nodes.push(node);
        self.values.len() as u32 - 1
    }
}

impl Tape {
    /// Forgets all that was computed, and takes the parameters of the layers to come.
    pub fn restart(&mut self, parameters: &[f32]) {
        let own = self.0.get_mut();
        own.values.clear();
        own.nodes.clear();
        own.terms.clear();
        own.layers.clear();
        parameters.clone_into(&mut own.parameters);
    }

    #[inline(always)]
    fn push(&self, value: Lanes, node: Node) -> Var<'_> {
        Var { tape: self, place: self.0.borrow_mut().push(value, node) }
    }

    pub fn given(&self, value: Lanes) -> Var<'_> {
        self.push(value, Node::Given)
    }

    pub fn number(&self, value: f32) -> Var<'_> {
        self.given(Lanes([value; LANES]))
    }

    /// `constant + Σ weight × value`
    pub fn sum<'t>(&'t self, constant: f32, terms: impl IntoIterator<Item = (Var<'t>, f32)>) -> Var<'t> {
        let own = &mut *self.0.borrow_mut();
        let first = own.terms.len();
        own.terms.extend(terms.into_iter().map(|(term, weight)| (term.place, weight)));
        let place = vectorised(
            #[inline(always)]
            || {
                let mut sum = Lanes([constant; LANES]);
                for &(term, weight) in &own.terms[first..] {
                    sum.add_scaled(&own.values[term as usize], weight);
                }
                own.push(sum, Node::Sum(first as u32, own.terms.len() as u32))
            },
        );
        Var { tape: self, place }
    }

    /// A dense layer on `inputs` that were computed one right after another. With `rectifies`, ReLU follows it.
    pub fn layer(
        &self,
        inputs: &[Var],
        outputs: usize,
        first_parameter: usize,
        rectifies: bool,
    ) -> Vec<Var<'_>> {
        let own = &mut *self.0.borrow_mut();
        let start = inputs[0].place as usize;
        debug_assert!(inputs.iter().zip(start..).all(|(input, place)| input.place as usize == place));
        let (inputs, first) = (start..start + inputs.len(), own.values.len() as u32);
        vectorised(
            #[inline(always)]
            || {
                for output in 0..outputs {
                    let row = &own.parameters[first_parameter + output * (inputs.len() + 1)..];
                    let mut sum = Lanes([row[inputs.len()]; LANES]);
                    for (input, &weight) in own.values[inputs.clone()].iter().zip(row) {
                        sum.add_scaled(input, weight);
                    }
                    let value = if rectifies { Lanes::of(|lane| sum.0[lane].max(0.0)) } else { sum };
                    own.push(
                        value,
                        if output == 0 { Node::Layer(own.layers.len() as u32) } else { Node::Given },
                    );
                }
            },
        );
        own.layers.push(Layer { inputs, outputs, first_parameter, rectifies });
        (first..first + outputs as u32).map(|place| Var { tape: self, place }).collect()
    }
}

impl Var<'_> {
    #[inline(always)]
    pub fn value(self) -> Lanes {
        self.tape.0.borrow().values[self.place as usize]
    }

    /// This action, which limits made of the `wanted` one. Where they hold it, a little of the gradient still reaches
    /// the wanted one, if that would bring it back within them.
    pub fn instead_of(self, wanted: Self) -> Self {
        self.tape.push(self.value(), Node::Limited(self.place, wanted.place))
    }
}
