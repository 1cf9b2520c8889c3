//! Joining agents into one [stack], and taking them out again.

use super::{Critic, Sac};
use burn::tensor::Device;
use gelato_nn::{Adam, Update, params, stack};

/// What the members of a stack must have in common.
#[derive(PartialEq)]
pub(super) struct Shape {
    device: Device,
    weights: Vec<[usize; 2]>,
    batch_size: usize,
    entropy_in_target: bool,
    tau: f32,
    pub actor_every: usize,
}

impl Sac {
    /// `None` for one whose updates need the host, which then trains alone.
    pub(super) fn shape(&self) -> Option<Shape> {
        let (config, weights) =
            (self.config(), [params::list(&self.actor), params::list(&self.critics[0].network)].concat());
        self.can_be_recorded().then(|| Shape {
            device: weights[0].device(),
            weights: weights.iter().map(|own| own.dims()).collect(),
            batch_size: config.schedule.batch_size,
            entropy_in_target: config.entropy_in_target,
            tau: config.tau,
            actor_every: config.actor_every,
        })
    }

    pub(super) fn join(members: &[Self]) -> Self {
        fn each<T>(members: &[Sac], part: impl Fn(&Sac) -> &T) -> Vec<&T> {
            members.iter().map(part).collect()
        }
        let critic = |i: usize| Critic {
            network: stack::join(&each(members, |own| &own.critics[i].network)),
            target: stack::join(&each(members, |own| &own.critics[i].target)),
            adam: Adam::join(&each(members, |own| &own.critics[i].adam)),
        };
        Self {
            actor: stack::join(&each(members, |own| &own.actor)),
            critics: [0, 1].map(critic),
            log_temperature: stack::join(&each(members, |own| &own.log_temperature)),
            actor_adam: Adam::join(&each(members, |own| &own.actor_adam)),
            temperature_adam: Adam::join(&each(members, |own| &own.temperature_adam)),
            members: members.iter().flat_map(|own| own.members.clone()).collect(),
            is_stack: true,
            ..members[0].clone()
        }
    }

    pub(super) fn member(&self, place: usize) -> Self {
        let count = self.members.len();
        let critic = |all: &Critic| Critic {
            network: stack::member(&all.network, place, count),
            target: stack::member(&all.target, place, count),
            adam: all.adam.member(place),
        };
        Self {
            actor: stack::member(&self.actor, place, count),
            critics: self.critics.each_ref().map(critic),
            log_temperature: stack::member(&self.log_temperature, place, count),
            actor_adam: self.actor_adam.member(place),
            temperature_adam: self.temperature_adam.member(place),
            members: vec![self.members[place].clone()],
            is_stack: false,
            ..self.clone()
        }
    }
}
