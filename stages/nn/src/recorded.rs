//! Updates that a GPU repeats from a recording.
//!
//! A small network's update is hundreds of small operations, and issuing one takes far longer than computing it. So
//! they are issued once and recorded. After that an update is one upload, one replay and one reading of its losses.

use crate::{Logged, matrix, on_host, tensor, values};
use burn::tensor::{Device, Graph, Tensor, capture};
use gelato_base::arrays::Matrix;
use gelato_base::machine::thread_pool;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// Networks in training, with their optimisers.
pub trait Update: Clone + Send + Sync + 'static {
    /// Replaces each tensor that an update may change, in a fixed order.
    fn map(&mut self, change: &mut dyn FnMut(Tensor<2>) -> Tensor<2>);

    /// Makes one update. Its operations may depend on the shapes of the `inputs`, and on nothing else that changes.
    fn update(&mut self, inputs: Vec<Tensor<2>>) -> Logged;

    /// Whether an update neither sends numbers to the device nor reads any.
    fn can_be_recorded(&self) -> bool {
        true
    }
}

/// An [`Update`] that is replayed where the device can do that, and else is made one operation at a time.
pub struct Recorded<S> {
    /// While there is a recording, its tensors are out of date.
    state: S,
    recording: Option<Recording>,
    /// The state as it was last read from the recording, until the next update.
    latest: OnceLock<S>,
    may_record: bool,
    device: Device,
}

impl<S: Update> Recorded<S> {
    pub fn new(state: S, device: &Device) -> Self {
        let may_record = !on_host(device) && state.can_be_recorded();
        Self { state, recording: None, latest: OnceLock::new(), may_record, device: device.clone().inner() }
    }

    pub fn current(&self) -> &S {
        match &self.recording {
            Some(recording) => self.latest.get_or_init(|| recording.read_into(self.state.clone())),
            None => &self.state,
        }
    }

    /// The state, to be changed. The next update is recorded anew.
    pub fn current_mut(&mut self) -> &mut S {
        if self.recording.is_some() {
            self.state = self.current().clone();
            (self.recording, self.latest) = (None, OnceLock::new());
        }
        &mut self.state
    }

    /// Makes one update. `prepare` gives its inputs, and may change the state's counters but not its tensors.
    pub fn update(&mut self, prepare: impl FnOnce(&mut S) -> Vec<Matrix>) -> Logged {
        let inputs = prepare(&mut self.state);
        if self.may_record {
            self.latest.take();
            let recording = self.recording.get_or_insert_with(|| Recording::new(&self.state, &self.device));
            let (logged, was_replayed) = recording.update(&self.state, &inputs);
            if was_replayed {
                return logged;
            }
            self.may_record = false;
            self.current_mut();
            // Later figures stay on the device, and are joined with these.
            return logged
                .into_iter()
                .map(|(name, figures)| (name, figures.to_device(&self.device)))
                .collect();
        }
        self.state.update(inputs.iter().map(|input| tensor(input, &self.device)).collect())
    }
}

/// Where some matrices lie in one row of numbers.
#[derive(Clone, PartialEq)]
struct Packing {
    /// The start and the shape of each.
    places: Vec<(usize, [usize; 2])>,
    length: usize,
}

impl Packing {
    /// A card can view a part of a buffer with no copy if it starts and ends at multiples of this many numbers.
    const ALIGNMENT: usize = 64;

    fn of(parts: &[Matrix]) -> Self {
        let mut packing = Self { places: Vec::new(), length: 0 };
        for part in parts {
            packing.places.push((packing.length, [part.rows(), part.cols()]));
            packing.length += part.values().len().next_multiple_of(Self::ALIGNMENT);
        }
        packing
    }

    fn upload(&self, parts: &[Matrix], device: &Device) -> Tensor<2> {
        let mut all = vec![0.0; self.length];
        for ((start, _), part) in self.places.iter().zip(parts) {
            all[*start..][..part.values().len()].copy_from_slice(part.values());
        }
        tensor(&Matrix::new(all, self.length), device)
    }

    fn split(&self, all: Tensor<2>) -> impl Iterator<Item = Tensor<2>> {
        let all = all.reshape([self.length]);
        self.places.iter().map(move |&(start, [rows, cols])| {
            all.clone().narrow(0, start, rows * cols).reshape([rows, cols])
        })
    }

    fn join(&self, parts: Vec<Tensor<2>>) -> Tensor<2> {
        let mut all = Tensor::<1>::zeros([self.length], &parts[0].device());
        for (&(start, [rows, cols]), part) in self.places.iter().zip(parts) {
            all = all.slice_assign(start..start + rows * cols, part.reshape([rows * cols]));
        }
        all.reshape([1, self.length])
    }
}

/// A row of numbers that stays at one address, which is where a replay reads it.
#[derive(Clone)]
struct Slot(Arc<Mutex<Tensor<2>>>);

impl Slot {
    fn new(row: Tensor<2>) -> Self {
        Self(Arc::new(Mutex::new(row)))
    }

    /// A copy. burn writes in place only to a tensor that nothing else refers to, so no view may leave the slot.
    fn read(&self) -> Tensor<2> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone() * 1.0
    }

    fn write(&self, row: Tensor<2>) {
        let length = row.dims()[1];
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .inplace(|old| old.slice_assign([0..1, 0..length], row));
    }
}

/// What one replay leaves.
struct Outputs {
    state: Tensor<2>,
    /// The logged quantities one after another, and the name and the length of each.
    figures: Tensor<1>,
    names: Vec<(&'static str, usize)>,
}

/// The operations of one update, for inputs of certain shapes.
struct Take {
    packing: Packing,
    inputs: Slot,
    graph: Graph<Outputs, Box<dyn FnMut() -> Outputs + Send + Sync>>,
}

struct Recording {
    /// A device orders operations only within a thread, so all of a recording's run on this one.
    thread: rayon::ThreadPool,
    packing: Packing,
    state: Slot,
    takes: Vec<Take>,
    device: Device,
}

fn tensors(state: &mut impl Update) -> Vec<Tensor<2>> {
    let mut all = Vec::new();
    state.map(&mut |own| {
        all.push(own.clone());
        own
    });
    all
}

fn with_tensors<S: Update>(mut state: S, mut new: impl Iterator<Item = Tensor<2>>) -> S {
    state.map(&mut |_| new.next().expect("one for each tensor"));
    state
}

impl Recording {
    fn new(state: &impl Update, device: &Device) -> Self {
        let parts: Vec<Matrix> = tensors(&mut state.clone()).into_iter().map(matrix).collect();
        let (thread, packing) = (thread_pool(1).expect("a thread can be started"), Packing::of(&parts));
        let state = thread.install(|| Slot::new(packing.upload(&parts, device)));
        Self { thread, packing, state, takes: Vec::new(), device: device.clone() }
    }

    fn read_into<S: Update>(&self, state: S) -> S {
        let all = self.thread.install(|| values(self.state.read()));
        let parts = self.packing.places.iter().map(|&(start, [rows, cols])| {
            tensor(&Matrix::new(all[start..][..rows * cols].to_vec(), cols), &self.device)
        });
        with_tensors(state, parts)
    }

    fn record<S: Update>(&self, like: &S, inputs: &[Matrix]) -> Take {
        let packing = Packing::of(inputs);
        let inputs = Slot::new(packing.upload(inputs, &self.device));
        let [of_state, of_inputs] =
            [(&self.packing, &self.state), (&packing, &inputs)].map(|(a, b)| (a.clone(), b.clone()));
        let like = like.clone();
        let update = move || {
            let mut state = with_tensors(like.clone(), of_state.0.split(of_state.1.read()));
            let logged = state.update(of_inputs.0.split(of_inputs.1.read()).collect());
            Outputs {
                state: of_state.0.join(tensors(&mut state)),
                names: logged.iter().map(|(name, figures)| (*name, figures.dims()[0])).collect(),
                figures: Tensor::cat(logged.into_iter().map(|(_, figures)| figures.inner()).collect(), 0),
            }
        };
        Take { packing, inputs, graph: capture(&self.device, Box::new(update)) }
    }

    /// Makes an update, and says whether the device replayed it. One that cannot has issued it all again.
    fn update<S: Update>(&mut self, like: &S, inputs: &[Matrix]) -> (Logged, bool) {
        let packing = Packing::of(inputs);
        let found = self.takes.iter().position(|take| take.packing == packing);
        if found.is_none() {
            self.takes.push(self.thread.install(|| self.record(like, inputs)));
        }
        let place = found.unwrap_or(self.takes.len() - 1);
        let take = &mut self.takes[place];
        let figures = self.thread.install(|| {
            take.inputs.write(packing.upload(inputs, &self.device));
            // SAFETY: the graph's closure owns both slots, and only this thread touches them and the outputs.
            let outputs = unsafe { take.graph.replay() };
            self.state.write(outputs.state.clone());
            values(outputs.figures.clone())
        });
        let mut figures = figures.into_iter();
        let named = take.graph.output().names.iter().map(|&(name, count)| {
            (name, super::column(figures.by_ref().take(count), &Device::flex()).reshape([count]))
        });
        (named.collect(), take.graph.is_hardware())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Adam, Init, Mlp, params, squared_gap};
    use gelato_base::sampling::Seed;

    #[derive(Clone)]
    struct Regression(Mlp, Adam);

    impl Update for Regression {
        fn map(&mut self, change: &mut dyn FnMut(Tensor<2>) -> Tensor<2>) {
            params::map(&mut self.0, change);
            self.1.map(change);
        }

        fn update(&mut self, inputs: Vec<Tensor<2>>) -> Logged {
            let [x, y, pace] = inputs.try_into().unwrap();
            let loss = squared_gap(self.0.forward(x), y).mean();
            let gradient = params::gradients(&self.0, loss.clone());
            self.1.follow_at(&mut self.0, gradient, pace);
            vec![("loss", loss)]
        }
    }

    /// The batch has two sizes, so two takes share one state. The CPU has no replay, and reruns each take.
    #[test]
    fn replayed_updates_are_those_that_are_issued_one_operation_at_a_time() {
        let device = crate::test_device();
        let network = Mlp::new(3, &[9], 2, &mut Init::new(Seed::new(0), &device.clone().autodiff()));
        let mut issued = Regression(network.clone(), Adam::new(&network));
        let mut recording = Recording::new(&issued, &device);
        for step in 0..6 {
            let mut stream = Seed::new(1).stream("batch", step);
            let [x, y] = [3, 2].map(|cols| stream.normals(8 + step % 2, cols));
            let inputs = [x, y, issued.1.pace([0.1 / (1 + step) as f64])];
            let replayed = recording.update(&issued, &inputs).0;
            let logged = issued.update(inputs.iter().map(|input| tensor(input, &device)).collect());
            let [a, b] = [replayed, logged].map(|logged| values(logged[0].1.clone())[0]);
            assert!((a - b).abs() < 1e-4, "{a} and {b} at step {step}");
        }
        let replayed = tensors(&mut recording.read_into(issued.clone()));
        for (a, b) in replayed.into_iter().zip(tensors(&mut issued)) {
            assert!(values(a - b).iter().all(|gap| gap.abs() < 1e-4));
        }
        assert_eq!(recording.takes.len(), 2);
    }
}
