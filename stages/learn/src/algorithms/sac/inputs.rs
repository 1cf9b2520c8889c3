//! All that differs from one update of SAC to the next. It is made on the host, so that a GPU can replay the rest.

use super::{Member, Sac};
use crate::imagine::Batch;
use burn::tensor::Tensor;
use gelato_base::arrays::Matrix;

/// What one agent hands in for an update, in host memory.
pub(super) struct Request {
    pub step: usize,
    pub batch: Batch,
    pub imitation: Option<Vec<f32>>,
}

pub(super) struct Inputs {
    pub batch: Batch,
    /// That of the actions at the next states.
    pub noise: Tensor<2>,
    /// Each member's least target, greatest temperature, and pace of its critics.
    pub floors: Tensor<2>,
    pub caps: Tensor<2>,
    pub pace: Tensor<2>,
    /// Only where the actor is due.
    pub actor: Option<ActorInputs>,
}

pub(super) struct ActorInputs {
    pub noise: Tensor<2>,
    pub pace: Tensor<2>,
    pub temperature_pace: Tensor<2>,
    pub imitation: Option<Tensor<2>>,
}

impl Inputs {
    /// From what [`Sac::prepare`] gave.
    pub fn new(all: Vec<Tensor<2>>) -> Self {
        let mut all = all.into_iter();
        let [rows, noise, floors, caps, pace] = [(); 5].map(|()| all.next().expect("the critics' inputs"));
        let actor = all.next().map(|noise| {
            let [pace, temperature_pace] = [(); 2].map(|()| all.next().expect("the actor's inputs"));
            ActorInputs { noise, pace, temperature_pace, imitation: all.next() }
        });
        let obs_dim = (rows.dims()[1] - noise.dims()[1] - 2) / 2;
        Self { batch: Batch::of_rows(rows, obs_dim), noise, floors, caps, pace, actor }
    }
}

impl Sac {
    /// Counts an update of each member, and gives its inputs. The members agree on whether the actor is due.
    pub(super) fn prepare(&mut self, requests: Vec<Request>) -> Vec<Matrix> {
        self.members.iter_mut().zip(&requests).for_each(|(member, request)| member.step = request.step);
        let imitation = requests.iter().any(|own| own.imitation.is_some()).then(|| {
            let weights = |own: &Request| own.imitation.clone().unwrap_or(vec![0.0; own.batch.count()]);
            Matrix::new(requests.iter().flat_map(weights).collect::<Vec<_>>(), 1)
        });
        let batch = Batch::join(requests.into_iter().map(|own| own.batch).collect()).into_matrix();
        let (members, rows) = (&self.members, batch.rows());
        let column = |of: fn(&Member) -> f32| Matrix::new(members.iter().map(of).collect::<Vec<_>>(), 1);
        let [pace, _] = self
            .critics
            .each_mut()
            .map(|own| own.adam.pace(members.iter().map(|own| own.config.critic_rate)));
        let mut inputs = vec![
            batch,
            self.noise(rows, "next"),
            column(|own| own.config.value_floor.unwrap_or(f32::MIN)),
            column(|own| own.config.greatest_temperature.unwrap_or(f32::MAX)),
            pace,
        ];
        if members[0].step.is_multiple_of(members[0].config.actor_every) {
            inputs.extend([
                self.noise(rows, "now"),
                self.actor_adam.pace(members.iter().map(|own| own.config.schedule.rate(own.step))),
                self.temperature_adam.pace(members.iter().map(|own| own.config.temperature_rate)),
            ]);
            inputs.extend(imitation);
        }
        inputs
    }

    fn noise(&self, rows: usize, purpose: &str) -> Matrix {
        let mut all = Matrix::empty(self.actor.action_dim());
        for shard in self.shards(rows) {
            for member in &self.members {
                let mut stream = member.seed.child("actions", member.step).stream(purpose, shard.start);
                all.push(stream.normals(shard.len() / self.members.len(), all.cols()).values());
            }
        }
        all
    }
}
