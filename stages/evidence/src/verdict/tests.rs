//! The rule and its paragraph, on made-up results.

use super::*;
use crate::HiddenStateTest;
use crate::judge::{Comparison, JudgedEpisode, Logged, Quantity, Stress};
use gelato_logs::ColumnNames;

/// What the rule is given. As it starts, the logs return 100, their clone too, and the candidate 150.
struct Case {
    clone: Assessment,
    candidate: Assessment,
    dropped: bool,
    hidden_state: HiddenStateTest,
}

fn played(mean: f64) -> Assessment {
    Assessment {
        returns: Comparison { mean, margin: 5.0 },
        stopped: 0.0,
        excursion: None,
        unseen_pair: None,
        unpunished_share: 0.0,
        past_a_sharp_edge: 0.0,
        disagreement: 1.0,
        departure: 0.1,
        violation_rates: Vec::new(),
        has_built_in_limits: true,
        logged: Logged {
            mean_return: 100.0,
            stretches: 20,
            steps: 100,
            mean_steps: 100.0,
            scale: 100.0,
            limits: Vec::new(),
        },
        episodes: Vec::new(),
        is_replayed: false,
        robustness: Robustness::default(),
        is_a_program: false,
    }
}

/// The candidate's doubt, and the paragraph on whichever is chosen.
fn decide(change: impl FnOnce(&mut Case)) -> (Option<Doubt>, String) {
    let (clone, candidate) = (played(100.0), played(150.0));
    let mut case = Case { clone, candidate, dropped: false, hidden_state: HiddenStateTest::Clear };
    change(&mut case);
    let entrants = [
        Assessed { name: "clone", assessment: case.clone.clone(), dropped: false },
        Assessed { name: "new", assessment: case.candidate, dropped: case.dropped },
    ];
    let ladder = Rule::default().decide(&entrants, 0, &case.clone, case.hidden_state, 0);
    let doubt = ladder.candidates[1].doubt;
    assert_eq!(ladder.verdict == Verdict::Better, doubt.is_none());
    let names = ColumnNames { observations: vec!["temp".into()], actions: vec!["valve".into()] };
    (
        doubt,
        ladder.explain(
            ladder.candidate(&ladder.chosen).unwrap(),
            &Wording { names, step_seconds: Some(60.0), range_is_logged: true },
        ),
    )
}

#[test]
fn each_doubt_is_enough_to_withhold_better() {
    type Edit = fn(&mut Case);
    let cases: [(Edit, Doubt, &str); 9] = [
        (|case| case.clone.logged.stretches = 9, Doubt::FewEpisodes, "too few stretches"),
        (
            |case| case.hidden_state = HiddenStateTest::CouldNotRun,
            Doubt::HiddenStateUntested,
            "could not run",
        ),
        (|case| case.clone = played(121.0), Doubt::JudgeFailsItsCheck, "fails its own check"),
        (|case| case.candidate.disagreement = 10.0, Doubt::NoClearGain, "not clearly above"),
        (|case| case.clone = played(f64::NAN), Doubt::JudgeFailsItsCheck, "fails its own check"),
        (|case| case.candidate.stopped = 0.3, Doubt::LeavesTheLogs, "30% of its episodes"),
        (|case| case.dropped = true, Doubt::Dropped, "given up"),
        (|case| case.candidate = played(109.0), Doubt::NoClearGain, "not clearly above"),
        (|case| case.candidate = played(f64::NAN), Doubt::NoClearGain, "not clearly above"),
    ];
    for (change, doubt, words) in cases {
        let (found, paragraph) = decide(change);
        assert_eq!(found, Some(doubt));
        assert!(
            paragraph.contains(words) && paragraph.contains("Keep the present controller"),
            "{paragraph}"
        );
    }
}

#[test]
fn a_poor_clone_withholds_nothing_from_an_imitator_and_widens_the_interval_of_a_new_policy() {
    let under_a_gloomy_judge =
        |departure| decide(|case| (case.clone, case.candidate.departure) = (played(55.0), departure));
    assert_eq!(under_a_gloomy_judge(0.1).0, None);
    let (doubt, paragraph) = under_a_gloomy_judge(1.0);
    assert!(doubt == Some(Doubt::NoClearGain) && paragraph.contains("`clone`, is chosen"), "{paragraph}");
}

/// Moving a threshold changes verdicts that users have cached, so raise the revision of `choice` with it.
#[test]
fn each_threshold_lies_where_the_manual_says() {
    fn strays(case: &mut Case, share: f64) {
        let past = Excursion { quantity: Quantity::Action, column: 0, logged: 1.0, reached: 2.0, share };
        (case.candidate.excursion, case.candidate.departure) = (Some(past), 1.0);
    }
    type Edit = fn(&mut Case, f64);
    let thresholds: [(Edit, f64, Doubt); 6] = [
        (|case, gap| case.clone = played(100.0 + gap), 20.0, Doubt::JudgeFailsItsCheck),
        (|case, share| case.candidate.stopped = share, 0.25, Doubt::LeavesTheLogs),
        // The normal quantiles of 97.5% and 98% are 1.960 and 2.054.
        (
            |case, margin| case.candidate.returns.margin = margin,
            50.0 * 1.960 / 2.054 - 5.0,
            Doubt::NoClearGain,
        ),
        (strays, 0.002, Doubt::PastTheEnvelope),
        (
            |case, departure| {
                strays(case, 0.5);
                case.candidate.departure = departure;
            },
            0.11,
            Doubt::PastTheEnvelope,
        ),
        (
            |case, share| case.candidate.unseen_pair = Some(UnseenPair { actions: [0, 0], share }),
            0.01,
            Doubt::UnseenPair,
        ),
    ];
    for (change, threshold, doubt) in thresholds {
        let found = [0.999, 1.001].map(|side| decide(|case| change(case, side * threshold)).0);
        assert_eq!(found, [None, Some(doubt)], "at {threshold}");
    }
}

#[test]
fn better_says_that_a_policy_keeps_to_the_logs_only_if_it_did() {
    let keeps = "keeps to the logged range";
    assert!(decide(|_| {}).1.contains(keeps));
    let (_, stopped) = decide(|case| case.candidate.stopped = 0.2);
    assert!(
        stopped.starts_with("Better") && stopped.contains("20% of its episodes") && !stopped.contains(keeps)
    );
    let excursion =
        Excursion { quantity: Quantity::Observation, column: 0, logged: 70.0, reached: 71.0, share: 0.001 };
    let (_, strayed) = decide(|case| case.candidate.excursion = Some(excursion));
    assert!(
        strayed.starts_with("Better") && strayed.contains("`temp` as far as 71") && !strayed.contains(keeps)
    );
}

#[test]
fn in_an_identified_plant_the_clone_has_no_say_and_a_gain_must_outlast_another_actuator() {
    let with = |stressed: f64, violations: f64| {
        decide(|case| {
            let stresses = vec![Stress {
                change: Change::Weaker,
                judged_return: stressed,
                margin: 0.0,
                violation_rates: vec![violations],
            }];
            case.clone = Assessment { is_replayed: true, ..played(10.0) };
            case.clone.logged.limits = vec![LoggedLimit {
                limit: "temp <= 80".into(),
                built_in: false,
                logged_violation_rate: 0.01,
            }];
            case.candidate = Assessment {
                violation_rates: vec![0.0],
                is_replayed: true,
                robustness: Robustness {
                    stresses,
                    gain_past_the_range: Some(7.0),
                    unknown_effects: Vec::new(),
                },
                ..played(150.0)
            };
        })
    };
    let (doubt, paragraph) = with(120.0, 0.01);
    // 50 in 100 steps of a minute.
    let words = [
        "a gain of 50%, or 30.0 an hour, with an interval of 38% to 62%",
        "still gains 20% with actuators that are 20% weaker",
        "7.0% more",
    ];
    assert!(doubt.is_none() && words.iter().all(|own| paragraph.contains(own)), "{paragraph}");
    for (stressed, violations, words) in
        [(99.0, 0.0, "less than the logs did"), (120.0, 0.02, "breaks `temp <= 80` on 2")]
    {
        let (doubt, paragraph) = with(stressed, violations);
        assert!(doubt == Some(Doubt::Fragile) && paragraph.contains(words), "{paragraph}");
    }
}

#[test]
fn little_to_gain_is_told_from_logs_that_cannot_tell() {
    let outcome = |mean: f64, margin: f64, unknown_effects: Vec<usize>| {
        let robustness = Robustness { unknown_effects, ..Robustness::default() };
        let assessment =
            Assessment { returns: Comparison { mean, margin }, is_replayed: true, robustness, ..played(0.0) };
        Rule::default()
            .decide_replays(&[Assessed { name: "pid", assessment, dropped: false }], 0)
            .outcome
            .unwrap()
    };
    assert_eq!(outcome(150.0, 5.0, vec![0]), Outcome::Better);
    assert_eq!(outcome(102.0, 5.0, vec![]), Outcome::LittleToGain);
    for (mean, margin, unknown) in [(102.0, 5.0, vec![0]), (102.0, 30.0, vec![]), (20.0, 5.0, vec![])] {
        assert_eq!(outcome(mean, margin, unknown), Outcome::CannotTell);
    }
}

/// On twenty stretches that the logs earned 100 on, in each of four members.
fn replayed(name: &str, judged: impl Fn(usize, usize) -> f64) -> Assessed<'_> {
    let episode = |at: usize| JudgedEpisode {
        first_step: at % 20,
        logged_return: 100.0,
        member: at / 20,
        judged_return: judged(at % 20, at / 20),
        steps: 100,
        stopped: false,
        violations: Vec::new(),
    };
    let episodes: Vec<JudgedEpisode> = (0..80).map(episode).collect();
    let mean = gelato_base::arrays::stats::mean(episodes.iter().map(|own| own.judged_return));
    Assessed { name, assessment: Assessment { episodes, is_replayed: true, ..played(mean) }, dropped: false }
}

#[test]
fn a_gain_on_the_stretches_that_choose_must_be_confirmed_on_the_others() {
    let lucky = replayed("lucky", |stretch, _| if stretch % 2 == 0 { 200.0 } else { 100.0 });
    let ladder = Rule::default().decide_replays(&[lucky, replayed("steady", |_, _| 130.0)], 0);
    assert_eq!((ladder.candidates[0].doubt, &ladder.chosen[..]), (Some(Doubt::Unconfirmed), "steady"));
}

#[test]
fn more_confidence_takes_more_evidence() {
    let verdict = |confidence| {
        Rule { confidence, ..Rule::default() }.decide_replays(&[replayed("pid", |_, _| 110.0)], 0).verdict
    };
    assert_eq!([0.9, 0.98, 0.999].map(verdict), [Verdict::Better, Verdict::Better, Verdict::Unproven]);
}

#[test]
fn with_nothing_proven_the_best_sound_guess_is_chosen() {
    let chosen = |(mean, departure, stopped)| {
        let guess = Assessment { stopped, departure, ..played(mean) };
        let assessed = [("clone", played(100.0)), ("guess", guess)].map(|(name, assessment)| Assessed {
            name,
            assessment,
            dropped: false,
        });
        let ladder = Rule::default().decide(&assessed, 0, &played(100.0), HiddenStateTest::Clear, 0);
        assert_eq!(ladder.verdict, Verdict::Unproven);
        ladder.chosen
    };
    // A small gain is enough for an imitator. A new policy needs a clear one, which may include its stopped episodes.
    assert_eq!(
        [(108.0, 0.1, 0.0), (108.0, 1.0, 0.0), (130.0, 1.0, 0.5)].map(chosen),
        ["guess", "clone", "guess"]
    );
}

/// Beside a clone that returns 100 and a proven candidate that returns 130, one that goes past the logs.
fn beside_a_proven_one(mean: f64, past_a_sharp_edge: f64) -> Ladder {
    let past =
        Excursion { quantity: Quantity::Observation, column: 0, logged: 1.0, reached: 2.0, share: 0.1 };
    let free = Assessment { excursion: Some(past), departure: 1.0, past_a_sharp_edge, ..played(mean) };
    let assessed = [("clone", played(100.0)), ("inside", played(130.0)), ("free", free)]
        .map(|(name, assessment)| Assessed { name, assessment, dropped: false });
    Rule::default().decide(&assessed, 0, &played(100.0), HiddenStateTest::Clear, 0)
}

#[test]
fn a_clearly_higher_guess_is_chosen_past_a_thin_edge_and_never_past_a_sharp_one() {
    let chosen = [(160.0, 0.0), (140.0, 0.0), (160.0, 0.1)]
        .map(|(mean, sharp)| beside_a_proven_one(mean, sharp).chosen);
    assert_eq!(chosen, ["free", "inside", "inside"]);

    let ladder = beside_a_proven_one(160.0, 0.0);
    assert_eq!((ladder.verdict, ladder.outcome), (Verdict::Unproven, Some(Outcome::Better)));
    let names = ColumnNames { observations: vec!["temp".into()], actions: vec!["valve".into()] };
    let paragraph =
        ladder.explain(&ladder.candidates[2], &Wording { names, step_seconds: None, range_is_logged: false });
    let words = ["Unproven: `free` is the best guess", "`inside` gains 30%", "`--candidate inside`"];
    assert!(words.iter().all(|own| paragraph.contains(own)), "{paragraph}");
}

#[test]
fn a_policy_that_does_not_imitate_must_gain_more_than_imitation_does() {
    let doubt = |mean: f64| {
        let new = Assessment { departure: 1.0, ..played(mean) };
        let assessed = [("clone", played(100.0)), ("best-clone", played(150.0)), ("new", new)]
            .map(|(name, assessment)| Assessed { name, assessment, dropped: false });
        let ladder = Rule::default().decide(&assessed, 0, &played(100.0), HiddenStateTest::Clear, 0);
        (ladder.candidates[2].doubt, ladder.chosen)
    };
    assert_eq!(doubt(155.0), (Some(Doubt::NoClearGain), "best-clone".into()));
    assert_eq!(doubt(165.0), (None, "new".into()));
}

#[test]
fn in_networks_a_stress_must_not_leave_a_candidate_clearly_below_the_clone_under_it() {
    let with = |stressed: f64| {
        let under = |judged_return: f64, margin: f64| {
            vec![Stress { change: Change::Stronger, judged_return, margin, violation_rates: Vec::new() }]
        };
        decide(|case| {
            case.clone.robustness.stresses = under(60.0, 3.0);
            case.candidate.robustness.stresses = under(stressed, 4.0);
        })
    };
    let (doubt, paragraph) = with(80.0);
    assert!(doubt.is_none() && paragraph.contains("it gains 20% with actuators"), "{paragraph}");
    assert_eq!(with(55.1).0, None);
    let (doubt, paragraph) = with(50.0);
    assert!(doubt == Some(Doubt::Fragile) && paragraph.contains("less than the clone does"), "{paragraph}");
}

#[test]
fn a_new_controller_must_beat_the_incumbent_in_every_plant_that_the_logs_allow() {
    let rule = Rule { incumbent: Some("old".into()), ..Rule::default() };
    let against_150 = |by_member: [f64; 4]| {
        let ladder = rule.decide_replays(
            &[replayed("old", |_, _| 150.0), replayed("new", |_, member| by_member[member])],
            0,
        );
        (ladder.chosen, ladder.verdict, ladder.candidates[1].doubt)
    };
    assert_eq!(against_150([160.0; 4]), ("new".into(), Verdict::Better, None));
    for doubtful in [[151.0; 4], [175.0, 145.0, 175.0, 145.0]] {
        assert_eq!(
            against_150(doubtful),
            ("old".into(), Verdict::Unproven, Some(Doubt::NoGainOverTheIncumbent))
        );
    }
    assert!(!rule.finds_incumbent(&[replayed("new", |_, _| 160.0)]));
}
