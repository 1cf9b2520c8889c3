//! The inputs that a kind of stage declares.

use super::Artifact;
use crate::policy::Policy;

/// How many stages supply an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// Exactly one, which is looked for in `needs`, then among the stage's ancestors, then in the file.
    One,
    /// Looked for like [`Self::One`], but the stage does without it if the file has none.
    IfAny,
    /// The one that a `needs` table names, or that another of its inputs read, or else none.
    Optional,
    /// Likewise, but any number. Each goes by its stage's name.
    Many,
}

#[derive(Clone, Copy, Debug)]
pub struct Input {
    /// What `needs`, the stage and its key call it.
    pub name: &'static str,
    /// The [`Artifact::ROLE`] of what it takes.
    pub role: &'static str,
    pub count: Count,
    /// It is read beside the stage's other inputs, so it need not come from the same data and model.
    pub apart: bool,
    /// It is what the stage is about, so a `needs` that does not lead to it is pointed out.
    pub subject: bool,
    /// The [`Artifact::UNREAD`] of what it takes.
    pub unread: Option<&'static str>,
}

impl Input {
    const ANY_ROLE: &str = "*";

    /// An input that has the name of its artifact's role.
    pub const fn one<A: Artifact>() -> Self {
        Self {
            name: A::ROLE,
            role: A::ROLE,
            count: Count::One,
            apart: false,
            subject: false,
            unread: A::UNREAD,
        }
    }

    pub const fn if_any<A: Artifact>() -> Self {
        Self { count: Count::IfAny, ..Self::one::<A>() }
    }

    pub const fn optional<A: Artifact>() -> Self {
        Self { count: Count::Optional, ..Self::one::<A>() }
    }

    pub const fn many<A: Artifact>(name: &'static str) -> Self {
        Self { count: Count::Many, ..Self::another::<A>(name) }
    }

    /// Any number of stages of any role: all that `needs` lists.
    pub const fn any(name: &'static str) -> Self {
        Self { name, role: Self::ANY_ROLE, count: Count::Many, apart: true, subject: false, unread: None }
    }

    pub fn takes(&self, role: &str) -> bool {
        self.role == role || self.takes_any()
    }

    pub fn takes_any(&self) -> bool {
        self.role == Self::ANY_ROLE
    }

    /// A second dataset or model, say. It is never the one that the other inputs come from.
    pub const fn another<A: Artifact>(name: &'static str) -> Self {
        Self { name, apart: true, ..Self::one::<A>() }
    }

    pub const fn subject(self) -> Self {
        Self { subject: true, ..self }
    }

    /// Whether the stage is given its metrics, which are then in the stage's key. A policy's say how it was trained.
    pub fn has_metrics(&self) -> bool {
        [Policy::ROLE, Self::ANY_ROLE].contains(&self.role)
    }

    /// What a key calls one of the stages that supply a `Many`, as in `candidates.0.clone`.
    pub fn slot(&self, place: usize, stage: &str) -> String {
        format!("{}.{place}.{stage}", self.name)
    }

    /// The place and the stage's name in one of its [`Self::slot`]s.
    pub fn member<'a>(&self, slot: &'a str) -> Option<(usize, &'a str)> {
        let (place, stage) = slot.strip_prefix(self.name)?.strip_prefix('.')?.split_once('.')?;
        Some((place.parse().ok()?, stage))
    }

    pub fn owns(&self, slot: &str) -> bool {
        slot == self.name || self.member(slot).is_some()
    }
}
