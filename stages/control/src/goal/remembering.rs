//! A dataset as it is seen by a controller that keeps a history of its own.

use super::{Formula, Goal, Place, Rule};
use crate::{Controller, Dataset, Layout};
use anyhow::Result;
use gelato_base::memory;
use gelato_logs::Standardiser;

impl Goal {
    /// The same goal, where each observation has moved to another column.
    fn moved(mut self, to: impl Fn(usize) -> usize) -> Self {
        let mut formulas: Vec<&mut Formula> = self.reward.iter_mut().collect();
        let clauses = self.limits.iter_mut().flat_map(|limit| &mut limit.clauses);
        formulas.extend(clauses.flat_map(|clause| [&mut clause.condition, &mut clause.excess]));
        let restrictions = self.controls.iter_mut().flat_map(|controls| &mut controls.restrictions);
        formulas.extend(restrictions.flat_map(|own| own.low.iter_mut().chain(&mut own.high)));
        for column in &mut self.derived.0 {
            match &mut column.rule {
                Rule::Formula(formula) | Rule::Sum { term: formula, .. } => formulas.push(formula),
                Rule::Previous(Place::Observation(col)) => *col = to(*col),
                Rule::Previous(Place::Action(_)) => {}
            }
        }
        formulas.into_iter().for_each(|formula| *formula = formula.moved(&to));
        self
    }
}

impl Dataset {
    /// The same steps and goal with this much history, and a [steady](Layout::starts_steady) past before each episode.
    /// Models are given the same data as before, which are the first columns if the history is no shorter than it was.
    pub fn remembering(&self, history: usize) -> Result<Self> {
        let old = self.layout();
        let mut layout = Layout { history, starts_steady: true, ..old.clone() };
        let numbers = memory::NUMBER * (self.logs.steps() * layout.width()) as f64;
        memory::check(
            numbers,
            "the data with a regulator's history",
            "keep fewer rows, with `where` or `resample`",
        )?;
        let goal = self
            .goal
            .clone()
            .moved(|col| col.checked_sub(old.stacked()).map_or(col, |own| layout.stacked() + own));
        layout.derived = goal.derived.clone();
        let (logs, mut about) = (layout.apply(&self.logs), self.about.clone());
        let mut scale = Standardiser::fit(&logs.observations);
        let kept = old.stacked().min(layout.stacked());
        scale.mean[..kept].copy_from_slice(&about.standardiser.mean[..kept]);
        scale.std[..kept].copy_from_slice(&about.standardiser.std[..kept]);
        (about.history, about.standardiser, about.starts_steady) = (history, scale, true);
        let (held_out, baseline, modelled) =
            (self.held_out.clone(), self.baseline.clone(), Box::new(self.modelled().clone()));
        Ok(Self {
            logs,
            about,
            held_out,
            goal,
            baseline,
            modelled: Some(modelled),
            replayed: Default::default(),
        })
    }

    /// As a controller sees it.
    pub fn seen_by(self, controller: &dyn Controller) -> Result<Self> {
        controller
            .own_history()
            .map_or(Ok(None), |history| self.remembering(history).map(Some))
            .map(|own| own.unwrap_or(self))
    }
}
