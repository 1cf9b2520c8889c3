//! What an evaluation reports.

use crate::kinds::metrics::{Figure, metrics, score_clause};
use gelato_evidence::{Candidate, Evidence, Outcome, Verdict};
use std::fmt;

/// The summary shows the model's error for this many columns.
const COLUMNS_SHOWN: usize = 12;

metrics! {
    pub struct Metrics {
        /// Whether there was no simulator.
        estimated: bool,
        seed: u64,
        #[serde(flatten)]
        simulated: Simulated,
        #[serde(flatten)]
        findings: Findings,
    }
}

metrics! {
    /// The final policy's episodes in the simulator.
    pub struct Simulated {
        ;
        mean_return: Figure,
        std_return: Figure,
        episodes: usize,
        mean_length: f64,
        normalized_score: f64,
        physics_mismatch: f32,
    }
}

metrics! {
    /// The metrics that are in the output too.
    pub struct Findings {
        #[serde(flatten)]
        estimates: Estimates,
        ;
        snapshots: Vec<Snapshot>,
        verdict: Verdict,
        outcome: Outcome,
        chosen: String,
        best_proven: String,
        candidates: Vec<Compared>,
        evidence: Evidence,
    }
}

metrics! {
    /// What the logs say of the final policy.
    pub struct Estimates {
        ;
        estimated_return: Figure,
        estimated_return_low: Figure,
        estimated_return_high: Figure,
        logged_return: Figure,
        logged_return_extended: Figure,
        discount: f64,
        off_data_share: Figure,
        model_error: Vec<Figure>,
        model_error_columns: Vec<String>,
    }
}

metrics! {
    /// That of a policy beside the final one.
    pub struct Score {
        ;
        estimated_return: Figure,
        mean_return: Figure,
        normalized_score: f64,
    }
}

metrics! {
    pub struct Snapshot {
        updates: usize,
        #[serde(flatten)]
        score: Score,
    }
}

metrics! {
    pub struct Compared {
        name: String,
        /// Its verdict, if it was judged. It repeats the name.
        #[serde(flatten, skip_deserializing)]
        judged: Option<Candidate>,
        #[serde(flatten)]
        score: Score,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { simulated: own, findings, seed, .. }, mut lines) = (self, Vec::new());
        if let (Some(mean), Some(std), Some(episodes)) = (own.mean_return, own.std_return, own.episodes) {
            let score = score_clause(own.normalized_score);
            lines.push(format!(
                "the final policy returns {mean} ± {std}{score}, over {episodes} episodes with seed {seed}"
            ));
        }
        if let (Some(verdict), Some(chosen)) = (findings.verdict, &findings.chosen) {
            lines.push(format!("`{chosen}` was chosen from the logs alone: {verdict}"));
        } else if findings.estimates.estimated_return.is_some() {
            lines.push(format!(
                "estimates from the logs, not measurements, with seed {seed}:\n{}",
                findings.estimates
            ));
        }
        for Compared { name, score, .. } in findings.candidates.iter().flatten() {
            if let Some(mean) = score.mean_return {
                lines.push(format!("  `{name}` returns {mean}{}", score_clause(score.normalized_score)));
            } else if let Some(estimate) = score.estimated_return {
                lines.push(format!("  `{name}` has an estimated return of {estimate}"));
            }
        }
        f.write_str(&lines.join("\n"))
    }
}

impl fmt::Display for Estimates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mean, low, high] =
            [self.estimated_return, self.estimated_return_low, self.estimated_return_high].map(Figure::from);
        writeln!(f, "  the final policy's discounted return: {mean} (95% interval {low} to {high})")?;
        let [extended, logged, off_data] =
            [self.logged_return_extended, self.logged_return, self.off_data_share].map(Figure::from);
        write!(f, "  the behaviour policy's: {extended} ({logged} up to where their episodes are cut)")?;
        let Some(errors) = &self.model_error else { return Ok(()) };
        let named = self
            .model_error_columns
            .iter()
            .flatten()
            .zip(errors)
            .map(|(name, error)| format!("`{name}` {error}"));
        let more = (errors.len() > COLUMNS_SHOWN).then(|| "…".to_owned());
        let errors: Vec<String> = named.take(COLUMNS_SHOWN).chain(more).collect();
        write!(f, "\n  share of its imagined steps that leave the data: {off_data} (0.05 for logged steps)")?;
        write!(f, "\n  the model's one-step error by column, in the data's units: {}", errors.join(", "))
    }
}
