//! The gradient of a value on a tape.

use super::{LANES, Lanes, Layer, Node, Recording, Var, across_lanes};
use gelato_nn::kernels::vectorised;

/// The share of the gradient that passes an action which is held at a limit.
const LEAK: f32 = 0.1;
const HALF: usize = LANES / 2;

/// The gradient at each place, where any has reached it.
struct Gradients<'a> {
    each: &'a mut [Lanes],
    reached: Vec<bool>,
}

impl Gradients<'_> {
    #[inline(always)]
    fn at(&mut self, place: usize) -> &mut Lanes {
        if !std::mem::replace(&mut self.reached[place], true) {
            self.each[place] = Lanes::ZERO;
        }
        &mut self.each[place]
    }

    #[inline(always)]
    fn add(&mut self, place: u32, gradient: impl FnMut(usize) -> f32) {
        self.at(place as usize).add_scaled(&Lanes::of(gradient), 1.0);
    }
}

impl Var<'_> {
    /// That of its sum over the episodes, by each of the tape's parameters.
    pub fn gradient(self) -> Vec<f32> {
        let Recording { values, nodes, terms, layers, parameters, gradients } =
            &mut *self.tape.0.borrow_mut();
        gradients.resize(gradients.len().max(values.len()), Lanes::ZERO);
        let mut gradients = Gradients { each: gradients, reached: vec![false; values.len()] };
        let mut by_parameter = vec![[0.0; HALF]; parameters.len()];
        gradients.add(self.place, |_| 1.0);
        vectorised(
            #[inline(always)]
            || {
                for place in (0..=self.place as usize).rev() {
                    if let Node::Layer(layer) = nodes[place] {
                        let layer = &layers[layer as usize];
                        through_layer(layer, place, values, parameters, &mut gradients, &mut by_parameter);
                    } else if gradients.reached[place] {
                        through_node(nodes[place], place, values, terms, &mut gradients);
                    }
                }
            },
        );
        by_parameter.iter().map(|parts| parts.iter().sum()).collect()
    }
}

#[inline(always)]
fn through_node(node: Node, place: usize, values: &[Lanes], terms: &[(u32, f32)], gradients: &mut Gradients) {
    let (own, value) = (gradients.each[place], |place: u32| &values[place as usize].0);
    match node {
        Node::Given | Node::Layer(_) => {}
        Node::Sum(first, end) => {
            for &(term, weight) in &terms[first as usize..end as usize] {
                gradients.at(term as usize).add_scaled(&own, weight);
            }
        }
        Node::Product(a, b) => {
            let [first, second] = [value(a), value(b)];
            gradients.add(a, |lane| own.0[lane] * second[lane]);
            gradients.add(b, |lane| own.0[lane] * first[lane]);
        }
        Node::Function(argument, slope) => {
            let slope = value(slope);
            gradients.add(argument, |lane| own.0[lane] * slope[lane]);
        }
        Node::Select(flag, if_true, if_false) => {
            let flag = value(flag);
            gradients.add(if_true, |lane| own.0[lane] * flag[lane]);
            gradients.add(if_false, |lane| own.0[lane] * (1.0 - flag[lane]));
        }
        Node::Limited(action, wanted) => {
            let [taken, asked] = [value(action), value(wanted)];
            let leaks = |lane: usize| own.0[lane] * (asked[lane] - taken[lane]) > 0.0;
            let leaked = Lanes::of(|lane| if leaks(lane) { LEAK * own.0[lane] } else { 0.0 });
            gradients.add(wanted, |lane| leaked.0[lane]);
            gradients.add(action, |lane| own.0[lane] - leaked.0[lane]);
        }
    }
}

#[inline(always)]
fn through_layer(
    Layer { inputs, outputs, first_parameter, rectifies }: &Layer,
    first_output: usize,
    values: &[Lanes],
    parameters: &[f32],
    gradients: &mut Gradients,
    by_parameter: &mut [[f32; HALF]],
) {
    let (width, last_output) = (inputs.len() + 1, first_output + outputs);
    for place in first_output..last_output {
        let own = gradients.at(place);
        if *rectifies {
            *own = Lanes::of(|lane| if values[place].0[lane] > 0.0 { own.0[lane] } else { 0.0 });
        }
        let (own, row) =
            (*own, &mut by_parameter[first_parameter + (place - first_output) * width..][..width]);
        let add = |parts: &mut [f32; HALF], input: Lanes| {
            for (i, part) in parts.iter_mut().enumerate() {
                *part += own.0[i] * input.0[i] + own.0[HALF + i] * input.0[HALF + i];
            }
        };
        for (parts, input) in row.iter_mut().zip(&values[inputs.clone()]) {
            add(parts, *input);
            across_lanes();
        }
        add(&mut row[width - 1], Lanes([1.0; LANES]));
    }
    for (col, input) in inputs.clone().enumerate() {
        let mut sum = Lanes::ZERO;
        for (output, own) in gradients.each[first_output..last_output].iter().enumerate() {
            sum.add_scaled(own, parameters[first_parameter + output * width + col]);
        }
        gradients.at(input).add_scaled(&sum, 1.0);
    }
}
