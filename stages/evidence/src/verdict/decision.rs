//! From assessments to verdicts, and to the choice among them.

use super::{Assessed, Candidate, Doubt, Evidence, JudgedLimit, Ladder, Outcome, Rule, Verdict, rule};
use crate::HiddenStateTest;
use crate::judge::{Assessment, Logged, Robustness, Stress, Trials};
use gelato_control::goal::LoggedLimit;

/// What candidates are held against.
struct Standard<'a> {
    rule: &'a Rule,
    logged: &'a Logged,
    evidence: &'a Evidence,
    /// The sampled clone, where networks judge.
    behaviour: Option<&'a Assessment>,
    incumbent: Option<&'a Assessment>,
    is_untested: bool,
    /// The most that a candidate is judged to gain over the clone by acting as the best logged episodes did.
    gain_by_imitation: f64,
}

/// A candidate's verdict, and how it ranks.
struct Ranked {
    candidate: Candidate,
    /// Whether the judge found no danger, so that it is a fair guess even if it is unproven.
    is_sound: bool,
    /// On the stretches that choose.
    pessimistic: f64,
}

impl Standard<'_> {
    /// In networks, a return under a stress becomes the logs' plus its gain over the clone under that stress.
    fn robustness(&self, own: &Assessment) -> Robustness {
        let mut robustness = own.robustness.clone();
        let of_the_clone = self.behaviour.iter().flat_map(|clone| &clone.robustness.stresses);
        for (own, clone) in robustness.stresses.iter_mut().zip(of_the_clone) {
            own.judged_return += self.logged.mean_return - clone.judged_return;
            own.margin = own.margin.hypot(clone.margin);
        }
        robustness
    }

    fn holds_under(&self, stress: &Stress, limits: &[JudgedLimit]) -> bool {
        let keeps = |(limit, rate): (&JudgedLimit, &f64)| {
            limit.logged.built_in || *rate <= limit.logged.logged_violation_rate + self.rule.rare_steps
        };
        stress.may_reach(self.logged.mean_return) && limits.iter().zip(&stress.violation_rates).all(keeps)
    }

    fn judge(&self, Assessed { name, assessment: own, dropped }: &Assessed) -> Ranked {
        let Self { rule, logged, evidence, behaviour, .. } = *self;
        let (judged_return, optimism) = (own.returns.mean, evidence.clone_return - logged.mean_return);
        let gain = judged_return - logged.mean_return;
        let shared = rule.shared_error(own, gain, logged.scale);
        let margin = rule.margin(own.returns.margin, shared);
        // Whatever the judge gets wrong of the logged behaviour, it may get wrong of any policy.
        // It may also share the errors that a policy has learned to exploit, unless that one only imitates.
        let imitates = rule.imitates(own, behaviour);
        let bias = if imitates { optimism.max(0.0) } else { optimism.abs() };
        // Networks draw any policy onto the best logged episodes, so only an imitator is sure of that much gain.
        let unsure = if imitates { bias } else { bias.max(self.gain_by_imitation) };
        let (low, high) = (judged_return - margin - unsure, judged_return + margin - optimism.min(0.0));
        let [choosing, confirming] = rule::luck_of_halves(own);

        let outside = |own: &Assessment| own.excursion.as_ref().map_or(0.0, |excursion| excursion.share);
        // The judge's own noise makes an imitator stumble, and an episode that is stopped has paid for that.
        let strays = if imitates { own.unpunished_share } else { outside(own) };
        let judged = |(logged, &violation_rate): (&LoggedLimit, &f64)| JudgedLimit {
            logged: LoggedLimit { built_in: logged.built_in && own.has_built_in_limits, ..logged.clone() },
            violation_rate,
        };
        let limits: Vec<JudgedLimit> = logged.limits.iter().zip(&own.violation_rates).map(judged).collect();
        let robustness = self.robustness(own);
        let fails_under =
            robustness.stresses.iter().find(|own| !self.holds_under(own, &limits)).map(|own| own.change);
        let is_often = |share: f64, of_the_clone: fn(&Assessment) -> f64| {
            share > rule.rare_steps.max(2.0 * behaviour.map_or(0.0, of_the_clone))
        };
        let dangers = [
            (Doubt::FewEpisodes, logged.stretches < Trials::FEWEST),
            (Doubt::HiddenState, evidence.hidden_state.is_some()),
            (Doubt::HiddenStateUntested, self.is_untested),
            (Doubt::BreaksALimit, limits.iter().any(JudgedLimit::is_worse)),
            (Doubt::PastTheEnvelope, is_often(strays, outside)),
            (Doubt::UnseenPair, own.unseen_pair.as_ref().is_some_and(|pair| pair.share > rule.few_steps)),
            (
                Doubt::LeavesTheLogs,
                own.stopped > rule.stopped_episodes + behaviour.map_or(0.0, |own| own.stopped),
            ),
            (Doubt::Dropped, *dropped),
        ];
        let falls_short = |least_gain: f64| least_gain.is_nan() || least_gain <= 0.0;
        let shortfalls = [
            (Doubt::NoClearGain, falls_short(low - logged.mean_return)),
            (Doubt::Unconfirmed, falls_short(low + confirming - logged.mean_return)),
            (Doubt::Fragile, fails_under.is_some()),
            (
                Doubt::NoGainOverTheIncumbent,
                self.incumbent.is_some_and(|other| falls_short(rule.least_gain_over(own, other))),
            ),
            (Doubt::JudgeFailsItsCheck, !evidence.judge_agrees),
        ];
        let first =
            |doubts: &[(Doubt, bool)]| doubts.iter().find_map(|&(doubt, holds)| holds.then_some(doubt));
        let danger = first(&dangers);
        // Past an edge where the logs only thin out, nothing is proven, but nothing speaks of a limit either.
        let meets_a_limit = own.is_replayed || is_often(own.past_a_sharp_edge, |own| own.past_a_sharp_edge);
        let is_risky = |&(doubt, holds): &(Doubt, bool)| match doubt {
            Doubt::PastTheEnvelope => holds && meets_a_limit,
            // It misleads the clone as much as the others.
            Doubt::HiddenState => false,
            // Its stopped episodes have been charged already.
            Doubt::LeavesTheLogs => holds && own.is_replayed,
            _ => holds,
        };
        let pessimistic = if own.is_replayed { low } else { own.returns.pessimistic() - shared - bias };
        // Networks flatter some policies that fail at once, so a small gain is worth that risk only for an imitator.
        let is_a_gamble = !own.is_replayed && !imitates && low <= logged.mean_return;
        // An action that does nothing has no known effect either, so that alone withholds no verdict.
        let is_blind = !robustness.unknown_effects.is_empty();
        let doubt = danger.or(first(&shortfalls)).map(|doubt| match doubt {
            Doubt::FewEpisodes | Doubt::NoGainOverTheIncumbent => doubt,
            _ if is_blind => Doubt::EffectUnknown,
            _ => doubt,
        });
        let candidate = Candidate {
            name: (*name).to_owned(),
            judged_return,
            judged_return_low: low,
            judged_return_high: high,
            verdict: if doubt.is_none() { Verdict::Better } else { Verdict::Unproven },
            doubt,
            imitates,
            stopped_share: own.stopped,
            excursion: own.excursion.clone(),
            unseen_pair: own.unseen_pair.clone(),
            robustness: (!robustness.stresses.is_empty()).then_some(robustness),
            is_a_program: own.is_a_program,
            fails_under,
            limits,
        };
        Ranked {
            is_sound: !dangers.iter().any(is_risky) && !is_blind && low.is_finite() && !is_a_gamble,
            pessimistic: (pessimistic + choosing).max(f64::MIN),
            candidate,
        }
    }

    /// The best guess, and the best of the proven ones: the highest pessimistic estimate. A proven candidate gives way
    /// only to a sound one that is judged above its whole interval, and never in an identified plant or beside an incumbent.
    fn choose<'r>(&self, ranked: &'r [Ranked]) -> (&'r Candidate, Option<&'r Candidate>) {
        let own_policies = || ranked.iter().filter(|own| !own.candidate.is_a_program);
        let named = |name: &str| own_policies().find(|own| own.candidate.name == name);
        let clone = named(&self.evidence.clone);
        let is_fit = |own: &Ranked| own.candidate.broken_limit().is_none();
        // Breaking a limit often pays, so a return alone would favour a candidate that does.
        let standing = |Ranked { candidate, .. }: &Ranked| {
            let is_kept =
                |own: &JudgedLimit| own.logged.built_in || own.violation_rate <= self.rule.few_steps;
            (candidate.doubt.is_none(), candidate.limits.iter().all(is_kept))
        };
        let best = |is_eligible: &dyn Fn(&Ranked) -> bool| {
            let eligible = own_policies().filter(|own| is_eligible(own));
            eligible
                .max_by(|a, b| standing(a).cmp(&standing(b)).then(a.pessimistic.total_cmp(&b.pessimistic)))
        };
        let is_the_clone = |own: &Ranked| own.candidate.name == self.evidence.clone;
        let is_followed = |own: &Ranked| {
            own.candidate.doubt != Some(Doubt::Dropped)
                && own.candidate.stopped_share <= self.rule.stopped_episodes
        };
        let may_give_way = self.behaviour.is_some() && self.incumbent.is_none();
        let or_clearly_higher = |proven: &'r Ranked| {
            let is_higher = |own: &Ranked| {
                own.is_sound
                    && standing(own).1 >= standing(proven).1
                    && own.pessimistic > proven.pessimistic
                    && own.candidate.judged_return > proven.candidate.judged_return_high
            };
            best(&|own| may_give_way && is_higher(own)).unwrap_or(proven)
        };
        let proven = best(&|own| own.candidate.doubt.is_none());
        let chosen = proven
            .map(or_clearly_higher)
            .or_else(|| named(self.evidence.incumbent.as_ref()?))
            .or_else(|| best(&|own| own.is_sound || (is_the_clone(own) && is_fit(own))))
            .or_else(|| best(&|own| is_fit(own) && is_followed(own)))
            .or(clone)
            .or_else(|| best(&|_| true));
        (&chosen.unwrap_or(&ranked[0]).candidate, proven.map(|own| &own.candidate))
    }

    fn outcome(&self, candidates: &[Candidate]) -> Outcome {
        let incumbent = self.incumbent.map(|own| own.returns.mean);
        let (present, little) =
            (incumbent.unwrap_or(self.logged.mean_return), self.rule.little_gain * self.logged.scale);
        let is_near = |own: &Candidate| {
            own.doubt != Some(Doubt::EffectUnknown) && own.judged_return_low >= present - little
        };
        // Only an identified plant's regulators are near the best that can be done.
        let is_little = self.evidence.replays_the_logs
            && self.logged.stretches >= Trials::FEWEST
            && candidates.iter().any(is_near)
            && candidates.iter().all(|own| own.judged_return_high <= present + little);
        if candidates.iter().any(Candidate::can_be_deployed) {
            Outcome::Better
        } else if is_little {
            Outcome::LittleToGain
        } else {
            Outcome::CannotTell
        }
    }
}

impl Rule {
    /// `clone` is the place among the `assessed` of the one to fall back on, and `behaviour` is how it
    /// did with sampled actions.
    pub fn decide(
        &self,
        assessed: &[Assessed],
        clone: usize,
        behaviour: &Assessment,
        hidden_state: HiddenStateTest,
        history: usize,
    ) -> Ladder {
        match behaviour.is_replayed {
            true => self.ladder(assessed, Some(clone), None, HiddenStateTest::Clear, history),
            false => self.ladder(assessed, Some(clone), Some(behaviour), hidden_state, history),
        }
    }

    /// The same among some candidates that were judged in an identified plant, where each verdict stands alone.
    pub fn decide_replays(&self, assessed: &[Assessed], history: usize) -> Ladder {
        self.ladder(assessed, None, None, HiddenStateTest::Clear, history)
    }

    /// Whether the incumbent is among these, if there is one. No verdict may be given without it.
    pub fn finds_incumbent(&self, assessed: &[Assessed]) -> bool {
        self.incumbent.as_ref().is_none_or(|name| assessed.iter().any(|own| own.name == name))
    }

    fn ladder(
        &self,
        assessed: &[Assessed],
        clone: Option<usize>,
        behaviour: Option<&Assessment>,
        hidden_state: HiddenStateTest,
        history: usize,
    ) -> Ladder {
        let logged = &behaviour.unwrap_or(&assessed[0].assessment).logged;
        let clone_return = behaviour.map_or(logged.mean_return, |own| own.returns.mean);
        let is_untested = hidden_state == HiddenStateTest::CouldNotRun;
        let evidence = Evidence {
            logged_return: logged.mean_return,
            logged_episodes: logged.stretches,
            episode_steps: logged.steps,
            mean_steps: logged.mean_steps,
            replays_the_logs: behaviour.is_none(),
            // A clone is often far worse than its logs, so one that falls short is no sign of a poor judge.
            judge_agrees: clone_return - logged.mean_return <= self.agreement * logged.scale,
            hidden_state: if let HiddenStateTest::Found(found) = hidden_state { Some(found) } else { None },
            clone: clone.map_or_else(String::new, |clone| assessed[clone].name.to_owned()),
            incumbent: self.incumbent.clone(),
            clone_return,
            history,
        };
        let incumbent = assessed.iter().find(|own| Some(own.name) == self.incumbent.as_deref());
        let incumbent = incumbent.map(|own| &own.assessment);
        let imitators =
            assessed.iter().map(|own| &own.assessment).filter(|own| self.imitates(own, behaviour));
        let cloned = clone.map_or(logged.mean_return, |clone| assessed[clone].assessment.returns.mean);
        let gain_by_imitation = imitators.map(|own| own.returns.mean - cloned).fold(0.0, f64::max);
        let standard = Standard {
            rule: self,
            logged,
            evidence: &evidence,
            behaviour,
            incumbent,
            is_untested,
            gain_by_imitation,
        };
        let ranked: Vec<Ranked> = assessed.iter().map(|own| standard.judge(own)).collect();
        let candidates: Vec<Candidate> = ranked.iter().map(|own| own.candidate.clone()).collect();
        let (chosen, proven) = standard.choose(&ranked);
        Ladder {
            verdict: chosen.verdict,
            outcome: Some(standard.outcome(&candidates)),
            chosen: chosen.name.clone(),
            best_proven: proven.map(|own| own.name.clone()),
            candidates,
            evidence,
        }
    }
}
