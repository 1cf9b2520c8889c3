//! One limit: how far a step lies past it, and which of its parts can be built into a policy.

use super::{Controls, Formula, Place, Restriction, Step};
use anyhow::{Result, bail, ensure};
use gelato_base::error::hinted;
use gelato_logs::formula::Operator::{
    self, Abs, Add, And, Divide, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Max, Min, Multiply,
    Negate, Not, Or, Subtract, Unequal,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// As the user wrote it.
    pub text: String,
    /// All of these must hold.
    pub clauses: Vec<Clause>,
}

/// One comparison, or several of which one must hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clause {
    /// The comparison itself. One that mentions no action is about the observation that a step leads to.
    pub condition: Formula,
    /// How far a step lies past it. It is negative where there is room.
    pub excess: Formula,
    /// Whether the policy cannot break it. Otherwise the policy is trained to keep it.
    pub built_in: bool,
}

/// A limit, and how the logs did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedLimit {
    pub limit: String,
    pub built_in: bool,
    /// The share of the baseline's steps that break it.
    pub logged_violation_rate: f64,
}

fn call<const N: usize>(operator: Operator, arguments: [&Formula; N]) -> Formula {
    Formula::Call(operator, arguments.map(Formula::clone).into())
}

impl Limit {
    /// None of its clauses is built in yet.
    pub(super) fn new(text: &str, formula: &Formula) -> Result<Self> {
        let clause = |mut condition: Formula| {
            if condition.actions().is_empty() && !condition.looks_ahead() {
                condition = condition.replaced(&mut |mention| {
                    Ok(Formula::Next(*mention.column().expect("a mention has a column")))
                })?;
            }
            Ok(Clause { excess: excess(&condition)?, condition, built_in: false })
        };
        let clauses =
            conjuncts(without_not(formula, false)).into_iter().map(clause).collect::<Result<_>>()?;
        Ok(Self { text: text.to_owned(), clauses })
    }

    pub fn is_built_in(&self) -> bool {
        self.clauses.iter().all(|clause| clause.built_in)
    }

    pub fn looks_ahead(&self) -> bool {
        self.clauses.iter().any(|clause| clause.condition.looks_ahead())
    }

    pub fn is_broken(&self, step: Step) -> bool {
        self.clauses.iter().any(|clause| clause.condition.on(step) != 1.0)
    }
}

impl Clause {
    /// Builds it into `controls`, if it bounds one action by the observation.
    pub(super) fn restrict(&mut self, controls: &mut Controls) -> Result<()> {
        let Formula::Call(operator, _) = self.condition else { return Ok(()) };
        let zero = Some(Formula::Number(0.0));
        let solvable = self.excess.actions().len() == 1 && !self.excess.looks_ahead();
        let Some((action, [mut low, mut high])) = isolate(&self.excess, None, zero).filter(|_| solvable)
        else {
            return Ok(());
        };
        let actuator = controls.coding.actuators().swap_remove(action);
        let is_strict = matches!(operator, Less | Greater);
        let constant = |edge: &Option<Formula>| edge.as_ref().and_then(Formula::constant);
        // A level is compared as it is stored. An amount's bound is rounded inwards.
        let is_inside = |stored: f32, exact: f64, side: f64| {
            !is_strict && (actuator.is_discrete() || side * f64::from(stored) <= side * exact)
        };
        ensure!(
            ![&low, &high].into_iter().filter_map(constant).any(f64::is_nan),
            "its bound is not a number"
        );
        let (least, most) = (&mut controls.bounds.low[action], &mut controls.bounds.high[action]);
        if let Some(edge) = constant(&low) {
            let stored = edge as f32;
            *least = least.max(if is_inside(stored, edge, -1.0) { stored } else { stored.next_up() });
            low = None;
        }
        if let Some(edge) = constant(&high) {
            let stored = edge as f32;
            *most = most.min(if is_inside(stored, edge, 1.0) { stored } else { stored.next_down() });
            high = None;
        }
        let has_a_level = actuator.levels.iter().any(|level| (*least..=*most).contains(level));
        let range = controls.coding.range();
        ensure!(
            least <= most && has_a_level == actuator.is_discrete(),
            hinted(
                format!("it leaves no action from {} to {}", range.low[action], range.high[action]),
                "those are the logged bounds, unless `action_low` and `action_high` give others"
            )
        );
        if low.is_some() || high.is_some() {
            if is_strict && actuator.is_discrete() {
                return Ok(());
            }
            controls.restrictions.push(Restriction { action, low, high, is_strict, later_exclusions: 0 });
        }
        self.built_in = true;
        Ok(())
    }

    /// Builds it into `controls`, if it says that one of two actions that cannot be negative is 0. It yields to
    /// the first `earlier` restrictions, which were written before it.
    pub(super) fn exclude(&mut self, controls: &mut Controls, earlier: usize) -> Result<()> {
        let Formula::Call(LessOrEqual | Equal, sides) = &self.condition else { return Ok(()) };
        let (Formula::Call(operator, pair), Some(most)) = (&sides[0], sides[1].constant()) else {
            return Ok(());
        };
        let [Formula::Column(Place::Action(a)), Formula::Column(Place::Action(b))] = pair[..] else {
            return Ok(());
        };
        let actuators = controls.coding.actuators();
        let are_switches = [a, b].iter().all(|&col| actuators[col].levels == [0.0, 1.0]);
        let excludes = match operator {
            Multiply | Min => most == 0.0,
            Add => most == 1.0 && are_switches && matches!(self.condition, Formula::Call(LessOrEqual, _)),
            _ => false,
        };
        let lows = [a, b].map(|col| controls.bounds.low[col]);
        if !excludes || a == b || lows.iter().any(|&low| low < 0.0) {
            return Ok(());
        }
        let has_zero = |col: usize| !actuators[col].is_discrete() || actuators[col].levels.contains(&0.0);
        ensure!(
            lows == [0.0; 2] && has_zero(a) && has_zero(b),
            hinted(
                format!(
                    "both actions must be able to be 0, but their least values are {} and {}",
                    lows[0], lows[1]
                ),
                "if they can be closed, say so with `action_low`"
            )
        );
        controls.exclusions.push([a, b]);
        controls.restrictions[..earlier].iter_mut().for_each(|own| own.later_exclusions += 1);
        self.built_in = true;
        Ok(())
    }
}

/// A condition, or if `negated` its opposite, with each `not` taken into the comparisons under it.
fn without_not(condition: &Formula, negated: bool) -> Formula {
    const OPPOSITES: [[Operator; 2]; 4] =
        [[And, Or], [Equal, Unequal], [Less, GreaterOrEqual], [Greater, LessOrEqual]];
    let Formula::Call(operator, parts) = condition else { return condition.clone() };
    let opposite =
        OPPOSITES.iter().find_map(|pair| Some(pair[1 - pair.iter().position(|own| own == operator)?]));
    let own = opposite.filter(|_| negated).unwrap_or(*operator);
    match operator {
        Not => without_not(&parts[0], !negated),
        And | Or => Formula::Call(own, parts.iter().map(|part| without_not(part, negated)).collect()),
        _ => Formula::Call(own, parts.clone()),
    }
}

/// The parts that must all hold.
fn conjuncts(formula: Formula) -> Vec<Formula> {
    match formula {
        Formula::Call(And, parts) => parts.into_iter().flat_map(conjuncts).collect(),
        _ => vec![formula],
    }
}

fn excess(condition: &Formula) -> Result<Formula> {
    Ok(match condition {
        Formula::Call(LessOrEqual | Less, sides) => call(Subtract, [&sides[0], &sides[1]]),
        Formula::Call(GreaterOrEqual | Greater, sides) => call(Subtract, [&sides[1], &sides[0]]),
        Formula::Call(Equal, sides) => call(Abs, [&call(Subtract, [&sides[0], &sides[1]])]),
        Formula::Call(Unequal, sides) => call(Negate, [&excess(&Formula::Call(Equal, sides.clone()))?]),
        Formula::Call(Or, parts) => call(Min, [&excess(&parts[0])?, &excess(&parts[1])?]),
        Formula::Call(And, parts) => call(Max, [&excess(&parts[0])?, &excess(&parts[1])?]),
        _ => {
            bail!(hinted("a limit compares two values with `<=`, `>=` or `==`", "for example, `temp <= 80`"))
        }
    })
}

/// Solves `low <= formula <= high` for the one action in `formula`, and gives that with its two edges.
fn isolate(
    formula: &Formula,
    low: Option<Formula>,
    high: Option<Formula>,
) -> Option<(usize, [Option<Formula>; 2])> {
    let (operator, arguments) = match formula {
        Formula::Column(Place::Action(action)) => return Some((*action, [low, high])),
        Formula::Call(operator, arguments) => (*operator, arguments),
        _ => return None,
    };
    let place = arguments.iter().position(|argument| !argument.actions().is_empty())?;
    let (inner, other) = (&arguments[place], arguments.get(1 - place));
    let undo = |inverse: &dyn Fn(&Formula) -> Formula, reverses: bool| {
        let (low, high) = (low.as_ref().map(inverse), high.as_ref().map(inverse));
        if reverses { isolate(inner, high, low) } else { isolate(inner, low, high) }
    };
    let factor = || other?.constant().filter(|&factor| factor != 0.0);
    match (operator, place, other) {
        (Add, _, Some(other)) => undo(&|edge| call(Subtract, [edge, other]), false),
        (Subtract, 0, Some(other)) => undo(&|edge| call(Add, [edge, other]), false),
        (Subtract, _, Some(other)) => undo(&|edge| call(Subtract, [other, edge]), true),
        (Multiply, _, Some(other)) => undo(&|edge| call(Divide, [edge, other]), factor()? < 0.0),
        (Divide, 0, Some(other)) => undo(&|edge| call(Multiply, [edge, other]), factor()? < 0.0),
        (Negate, ..) => undo(&|edge| call(Negate, [edge]), true),
        (Abs, ..) if low.is_none() => isolate(inner, Some(call(Negate, [high.as_ref()?])), high),
        _ => None,
    }
}
