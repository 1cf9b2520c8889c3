//! The three parts of φ, and the weights that make one distance of them.
//!
//! A row of parts is `[μ_D, σ_D, r]`: proximity, uncertainty and the predicted reward.

use gelato_base::monitor::Monitor;
use serde::{Deserialize, Serialize};

/// A row's μ_D, σ_D and reward.
pub fn split(parts: &[f32]) -> [&[f32]; 3] {
    let width = parts.len() / 2;
    [&parts[..width], &parts[width..2 * width], &parts[2 * width..]]
}

/// The distance between two rows in each part.
pub fn gaps(a: &[f32], b: &[f32]) -> [f32; 3] {
    let (a, b) = (split(a), split(b));
    std::array::from_fn(|part| {
        a[part].iter().zip(b[part]).map(|(a, b)| (a - b) * (a - b)).sum::<f32>().sqrt()
    })
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Balance {
    /// Each part's typical distance between neighbours: c_μ, c_σ and c_r. It is 1 where there is none.
    pub spreads: [f32; 3],
    /// What each part is multiplied by in φ.
    pub factors: [f32; 3],
}

impl Balance {
    /// The skewed metric of Equation 4, with the parts as they come.
    pub fn skewed(alpha: f32) -> Self {
        Self { spreads: [1.0; 3], factors: [alpha.sqrt(), (1.0 - alpha).sqrt(), 0.0] }
    }

    /// Divides each part by its spread, so that the weights compare like with like. A part that has
    /// none is dropped.
    pub fn new(alpha: f32, reward_weight: f32, spreads: [Option<f32>; 3], monitor: &dyn Monitor) -> Self {
        let dropped = |note: &str, weight: f32| {
            monitor.note(note);
            weight
        };
        let alpha = match spreads {
            [Some(_), Some(_), _] => alpha,
            [Some(_), None, _] => dropped(
                "the decoder's variance does not differ between neighbours, so the penalty is proximity alone",
                1.0,
            ),
            [None, Some(_), _] => dropped(
                "predicted states do not differ between neighbours, so the penalty is uncertainty alone",
                0.0,
            ),
            [None, None, _] => dropped(
                "no held-out step differs from its neighbours, so the penalty is in standard deviations of the state",
                1.0,
            ),
        };
        let reward = match spreads[2] {
            None if reward_weight > 0.0 => dropped(
                "predicted rewards do not differ between neighbours, so they are left out of the penalty",
                0.0,
            ),
            _ => reward_weight,
        };
        let (weights, spreads) = (
            [(1.0 - reward) * alpha, (1.0 - reward) * (1.0 - alpha), reward],
            spreads.map(|spread| spread.unwrap_or(1.0)),
        );
        Self { spreads, factors: std::array::from_fn(|part| weights[part].sqrt() / spreads[part]) }
    }

    /// The same weights, on the parts as they come.
    pub fn undivided(self) -> Self {
        Self { factors: std::array::from_fn(|part| self.factors[part] * self.spreads[part]), ..self }
    }

    /// The factor of each of a row's `cols` columns.
    pub fn columns(self, cols: usize) -> Vec<f32> {
        (0..cols).map(|col| self.factors[col / (cols / 2)]).collect()
    }

    /// The chord `‖φ(e₁) − φ(e₂)‖`, from the [`gaps`] between two rows.
    pub fn chord(self, gaps: [f32; 3]) -> f32 {
        self.factors.iter().zip(gaps).map(|(factor, gap)| (factor * gap).powi(2)).sum::<f32>().sqrt()
    }
}
