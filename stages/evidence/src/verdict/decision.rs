//! From assessments to verdicts, and to the choice among them.

use super::{Assessed, Candidate, Doubt, Evidence, JudgedLimit, Ladder, Outcome, Rule, Verdict, rule};
use crate::HiddenStateTest;
use crate::judge::{Assessment, Logged, Stress, Trials};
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
}

/// A candidate's verdict, and how it ranks.
struct Ranked {
    candidate: Candidate,
    /// Whether the judge could follow it and found no danger, so that it is a fair guess even if it is unproven.
    is_sound: bool,
    /// The low end of its interval, on the stretches that choose.
    pessimistic: f64,
}

impl Standard<'_> {
    fn holds_under(&self, stress: &Stress, limits: &[JudgedLimit]) -> bool {
        let keeps = |(limit, rate): (&JudgedLimit, &f64)| {
            limit.logged.built_in || *rate <= limit.logged.logged_violation_rate + self.rule.rare_steps
        };
        stress.judged_return >= self.logged.mean_return
            && limits.iter().zip(&stress.violation_rates).all(keeps)
    }

    fn judge(&self, Assessed { name, assessment: own, dropped }: &Assessed) -> Ranked {
        let Self { rule, logged, evidence, behaviour, .. } = *self;
        let (judged_return, optimism) = (own.returns.mean, evidence.clone_return - logged.mean_return);
        let gain = judged_return - logged.mean_return;
        let margin = rule.margin(own.returns.margin, gain, logged.scale, behaviour.is_none());
        // Whatever the judge gets wrong of the logged behaviour, it may get wrong of any policy.
        // A judge that fails its check may also share the errors that a policy has learned to exploit.
        let imitates = behaviour.is_some_and(|clone| own.departure <= rule.imitation_gap * clone.departure);
        let bias = if imitates || evidence.judge_agrees { optimism.max(0.0) } else { optimism.abs() };
        let (low, high) = (judged_return - margin - bias, judged_return + margin - optimism.min(0.0));
        let [choosing, confirming] = rule::luck_of_halves(own);

        let outside = |own: &Assessment| own.excursion.as_ref().map_or(0.0, |excursion| excursion.share);
        // The judge's own noise makes an imitator stumble, and an episode that is stopped has paid for that.
        let strays = if imitates { own.unpunished_share } else { outside(own) };
        let judged = |(logged, &violation_rate): (&LoggedLimit, &f64)| JudgedLimit {
            logged: LoggedLimit { built_in: logged.built_in && own.has_built_in_limits, ..logged.clone() },
            violation_rate,
        };
        let limits: Vec<JudgedLimit> = logged.limits.iter().zip(&own.violation_rates).map(judged).collect();
        let mut stresses = own.replayed.iter().flat_map(|own| &own.stresses);
        let fails_under = stresses.find(|own| !self.holds_under(own, &limits)).map(|own| own.change);
        let dangers = [
            (Doubt::FewEpisodes, logged.stretches < Trials::FEWEST),
            (Doubt::HiddenState, evidence.hidden_state.is_some()),
            (Doubt::HiddenStateUntested, self.is_untested),
            (Doubt::BreaksALimit, limits.iter().any(JudgedLimit::is_worse)),
            (Doubt::PastTheEnvelope, strays > rule.rare_steps.max(2.0 * behaviour.map_or(0.0, outside))),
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
        // An action that does nothing has no known effect either, so that alone withholds no verdict.
        let is_blind = own.replayed.as_ref().is_some_and(|own| !own.unknown_effects.is_empty());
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
            robustness: own.replayed.clone(),
            is_a_program: own.is_a_program,
            fails_under,
            limits,
        };
        Ranked {
            is_sound: danger.is_none() && !is_blind && low.is_finite(),
            pessimistic: (low + choosing).max(f64::MIN),
            candidate,
        }
    }

    /// The best guess: the highest pessimistic estimate, among the proven candidates if there are any.
    fn choose<'r>(&self, ranked: &'r [Ranked]) -> &'r Candidate {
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
        let chosen = best(&|own| own.candidate.doubt.is_none())
            .or_else(|| named(self.evidence.incumbent.as_ref()?))
            .or_else(|| best(&|own| own.is_sound || (is_the_clone(own) && is_fit(own))))
            .or_else(|| best(&|own| is_fit(own) && is_followed(own)))
            .or(clone)
            .or_else(|| best(&|_| true));
        &chosen.unwrap_or(&ranked[0]).candidate
    }

    fn outcome(&self, chosen: &Candidate, candidates: &[Candidate]) -> Outcome {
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
        match chosen.verdict {
            Verdict::Better => Outcome::Better,
            Verdict::Unproven if is_little => Outcome::LittleToGain,
            Verdict::Unproven => Outcome::CannotTell,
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
        match behaviour.replayed {
            Some(_) => self.ladder(assessed, Some(clone), None, HiddenStateTest::Clear, history),
            None => self.ladder(assessed, Some(clone), Some(behaviour), hidden_state, history),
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
            judge_agrees: (clone_return - logged.mean_return).abs() <= self.agreement * logged.scale,
            hidden_state: if let HiddenStateTest::Found(found) = hidden_state { Some(found) } else { None },
            clone: clone.map_or_else(String::new, |clone| assessed[clone].name.to_owned()),
            incumbent: self.incumbent.clone(),
            clone_return,
            history,
        };
        let incumbent = assessed.iter().find(|own| Some(own.name) == self.incumbent.as_deref());
        let incumbent = incumbent.map(|own| &own.assessment);
        let standard =
            Standard { rule: self, logged, evidence: &evidence, behaviour, incumbent, is_untested };
        let ranked: Vec<Ranked> = assessed.iter().map(|own| standard.judge(own)).collect();
        let candidates: Vec<Candidate> = ranked.iter().map(|own| own.candidate.clone()).collect();
        let chosen = standard.choose(&ranked);
        let outcome = Some(standard.outcome(chosen, &candidates));
        Ladder { verdict: chosen.verdict, chosen: chosen.name.clone(), outcome, candidates, evidence }
    }
}
