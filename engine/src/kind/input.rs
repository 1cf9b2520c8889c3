//! The inputs that a kind of stage declares.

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
    /// That of the output which it takes.
    pub role: &'static str,
    pub count: Count,
    /// It is read beside the stage's other inputs, so it need not come from the same data and model.
    pub apart: bool,
    /// It is what the stage is about, so a `needs` that does not lead to it is pointed out.
    pub subject: bool,
    /// A file that may lie in that output and that it does not read, so that its key leaves the file out.
    pub unread: Option<&'static str>,
    /// Whether the stage is given that output's metrics, which are then in its key.
    pub has_metrics: bool,
}

/// The input of the stages that `candidate_of` gives to another.
pub const CANDIDATES: &str = "candidates";

/// Stages that no file declares. There is one for each supplier of one of a stage's inputs, and the stage reads it.
/// It has that supplier as its subject, and the stage's other inputs and settings by their names.
pub struct Implied {
    pub kind: &'static str,
    /// The input whose suppliers they are made for, and the one by which the stage reads them.
    pub for_each: Input,
    pub read_as: Input,
    /// A setting that is turned on in them. It ends their names.
    pub with: Option<&'static str>,
}

impl Input {
    const ANY_ROLE: &str = "*";

    /// One stage's output, under the name of its role.
    pub const fn of(role: &'static str) -> Self {
        Self {
            name: role,
            role,
            count: Count::One,
            apart: false,
            subject: false,
            unread: None,
            has_metrics: false,
        }
    }

    pub const fn if_any(self) -> Self {
        Self { count: Count::IfAny, ..self }
    }

    pub const fn optional(self) -> Self {
        Self { count: Count::Optional, ..self }
    }

    pub const fn many(self, name: &'static str) -> Self {
        Self { count: Count::Many, ..self.another(name) }
    }

    /// Any number of stages of any role: all that `needs` lists.
    pub const fn any(name: &'static str) -> Self {
        Self { has_metrics: true, ..Self::of(Self::ANY_ROLE).many(name) }
    }

    pub fn takes(&self, role: &str) -> bool {
        self.role == role || self.takes_any()
    }

    pub fn takes_any(&self) -> bool {
        self.role == Self::ANY_ROLE
    }

    /// A second dataset or model, say. It is never the one that the other inputs come from.
    pub const fn another(self, name: &'static str) -> Self {
        Self { name, apart: true, ..self }
    }

    pub const fn subject(self) -> Self {
        Self { subject: true, ..self }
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
