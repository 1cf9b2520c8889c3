//! The review that opens a report's page. Every name in it is escaped, and no chart holds one.

mod combinations;
mod curves;
mod drawing;
mod episodes;
mod movement;
mod prediction;
mod record;
mod steps;
mod summary;
mod words;

use super::findings::Study;
use crate::review::no_choice;
use crate::{Error, Review, ReviewOptions, Session};
use anyhow::Result;
use itertools::Itertools;
use maud::{Markup, html};

/// What a page has in the place of a review.
pub enum Opening {
    /// No pipeline has chosen a policy.
    Nothing,
    /// Why there is no review.
    Note(String),
    Review(Box<Review>),
}

impl Opening {
    /// The review of the one choice that has been made. A report does without, unless `options` ask for something.
    pub fn new(session: &Session, studies: &[Study], options: &ReviewOptions) -> Result<Self, Error> {
        let choices = studies.iter().flat_map(|study| study.plan.keys().map(move |&job| (study, job)));
        let choices = choices.filter(|(study, job)| {
            let job = &study.pipeline.jobs[*job];
            job.kind.chooses() && options.stage.as_ref().is_none_or(|name| job.answers_to(name))
        });
        let (made, pending): (Vec<_>, Vec<_>) =
            choices.partition(|(study, job)| study.plan[job].entry.is_some());
        let made = made.into_iter().unique_by(|(study, job)| study.plan[job].key()).collect_vec();
        let is_asked_for = options.stage.is_some() || options.candidate.is_some();
        let review = match (&made[..], &pending[..]) {
            ([], _) if !is_asked_for => return Ok(Self::Nothing),
            ([], []) => Err(no_choice()),
            ([(study, job)], _) | ([], [(study, job), ..]) => {
                session.review_job(study.pipeline, *job, options.candidate.as_deref())
            }
            _ => Err(Error::invalid(format!("{} policies were chosen, and a review is of one", made.len()))
                .hint("report on one file, and pin its swept settings with `--set`")),
        };
        match review {
            Ok(review) => Ok(Self::Review(Box::new(review))),
            Err(error) if is_asked_for => Err(error),
            Err(Error { message, hint, .. }) => {
                let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
                Ok(Self::Note(format!("the page has no review: {message}{hint}")))
            }
        }
    }

    pub fn markup(&self) -> Result<Markup> {
        Ok(match self {
            Self::Nothing => html! {},
            Self::Note(note) => html! { p.note { "Note: " (note) "." } },
            Self::Review(review) => html! {
                div #review {
                    (summary::section(review))
                    (prediction::section(review)?)
                    (steps::section(review)?)
                    (curves::section(review)?)
                    (episodes::section(review)?)
                    (movement::section(review))
                    (combinations::section(review)?)
                    (record::section(review))
                }
            },
        })
    }
}
