//! Mathematics in labels. Only a user's own labels have any, and only under `math = true`: all other text stays text.

/// It stands on both sides of a formula, until the text is escaped. No other text of a table has a control character.
const MARK: char = '\u{1}';

const SYMBOLS: &str = "alpha α beta β gamma γ delta δ epsilon ε varepsilon ε zeta ζ eta η theta θ iota ι kappa κ \
    lambda λ mu μ nu ν xi ξ pi π rho ρ sigma σ tau τ upsilon υ phi φ varphi φ chi χ psi ψ omega ω Gamma Γ Delta Δ \
    Theta Θ Lambda Λ Xi Ξ Pi Π Sigma Σ Phi Φ Psi Ψ Omega Ω times × cdot · pm ± le ≤ leq ≤ ge ≥ geq ≥ ne ≠ \
    approx ≈ infty ∞ to → uparrow ↑ downarrow ↓ ell ℓ";
/// Commands that only choose a font.
const FONTS: [&str; 7] = ["text", "mathrm", "mathit", "mathbf", "mathbb", "mathcal", "operatorname"];

/// What becomes of a label's text between dollar signs.
#[derive(Clone, Copy)]
pub enum Math {
    /// It is text like the rest.
    Off,
    /// It is kept for LaTeX or Markdown to set.
    Typeset,
    /// It is spelled with Unicode's symbols, where nothing can set it.
    Spelled,
}

impl Math {
    /// `label` has no control character. A dollar sign that has no partner is text.
    pub fn apply(self, label: &str) -> String {
        let (mut done, mut rest) = (String::new(), label);
        while let [text, formula, after] = rest.splitn(3, '$').collect::<Vec<_>>()[..] {
            done += &match self {
                Self::Typeset if !formula.trim().is_empty() => {
                    format!("{text}{MARK}{}{MARK}", formula.trim())
                }
                Self::Spelled => text.to_owned() + &spelled(formula),
                _ => format!("{text}${formula}$"),
            };
            rest = after;
        }
        done + rest
    }
}

/// Escapes a table's text by `plain`, and its formulas by `within`, between dollar signs.
pub fn escape(text: &str, plain: impl Fn(char) -> String, within: impl Fn(char) -> String) -> String {
    let part = |(i, part): (usize, &str)| match i % 2 {
        0 => part.chars().map(&plain).collect(),
        _ => format!("${}$", part.chars().map(&within).collect::<String>()),
    };
    text.split(MARK).enumerate().map(part).collect()
}

fn spelled(formula: &str) -> String {
    let symbols: Vec<&str> = SYMBOLS.split_whitespace().collect();
    let mut parts = formula.split('\\');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_at(part.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(part.len()));
        text += match symbols.chunks(2).find(|pair| pair[0] == name) {
            Some(pair) => pair[1],
            None if FONTS.contains(&name) => "",
            None => name,
        };
        text += rest;
    }
    text.replace(['{', '}'], "")
}
