//! The one closed loop: everything that steps a plant agrees, and any controller can go through it.

use crate::handover::run_graph;
use crate::support::Run;
use gelato_base::arrays::Matrix;
use gelato_base::monitor::Silent;
use gelato_base::sampling::Seed;
use gelato_control::{Law, Limited, Moment, Schema};
use gelato_evidence::judge::{Evaluator, Judge, Trials};
use gelato_evidence::review::{Columns, Inputs, Runner, free_run};
use gelato_evidence::{Assessed, HiddenStateTest, Verdict};
use gelato_learn::imagine::{Checks, ModelPlant, Pricing, RolloutSettings, Simulation, World};
use gelato_learn::policy::Policy;
use gelato_logs::formula::Number;
use gelato_stages::kinds::{Artifact, Model, WithGoal};

pub fn load<A: Artifact>(run: &Run, stage: &str) -> A {
    A::load(&run.file(stage, ""), &gelato_nn::host()).unwrap()
}

#[test]
fn training_the_judge_the_review_and_python_give_one_trajectory() {
    const STEPS: usize = 12;
    let goal = "history = 2\nderived = { error = 'temp - setpoint', area = 'sum(error)' }\n[stages.model]\nmethod = 'ensemble'";
    let run = crate::plants::room(goal).run(&["--until", "model"]);
    let (WithGoal(data), Model::Ensemble(model)) = (load(&run, "dataset"), load(&run, "model")) else {
        panic!()
    };
    let (data, device, trials) = (&data, &gelato_nn::host(), Trials::of(&data, 1, Some(STEPS)));
    let (start, checks) = (trials.each[0].rows.start, Checks::new(data, device));
    // The review's runs follow the logged actions.
    let action = |t: usize| data.logs.actions.select([start + t]);
    let plant = || ModelPlant::new(data, &model, &checks);
    let judged =
        trials.play(&mut plant(), &|now: &mut Moment| action(now.t), data, Seed::new(0)).remove(0).next;

    let mut trained = Matrix::empty(data.obs_dim());
    let coded = |_, now: &Moment| gelato_nn::tensor(&data.about.actions.unclipped(action(now.t)), device);
    World::new(data, &model, &model, RolloutSettings::plain(data), device).follow(
        &coded,
        &[start],
        STEPS,
        None,
        &mut |_, steps| {
            trained.push(data.about.standardiser.undo(gelato_nn::matrix(steps.next_states())).values());
        },
    );

    let one_step = Runner::OneStep(Box::new(|now, actions, _| plant().readings(now, actions)));
    let reviewed = free_run(
        &Columns::new(data, &Schema::new(data, None, None)),
        &one_step,
        &[start],
        STEPS,
        Inputs::Logged,
    );
    let reviewed = Matrix::from_rows(data.reading_dim(), reviewed.iter().map(Matrix::values));

    let simulation =
        Simulation::new(load::<WithGoal>(&run, "dataset").0, Pricing::Ensemble(model.clone()), device);
    let (mut stepped, mut now) = (Matrix::empty(data.obs_dim()), data.logs.observations.select([start]));
    for t in 0..STEPS {
        now = simulation.predict(&now, &action(t), Some(&[start + t])).unwrap().next_observations;
        stepped.push(now.values());
    }
    for (name, own) in [("training", trained), ("the review", reviewed), ("`model.env()`", stepped)] {
        let expected = judged.columns(0..own.cols());
        let gaps = own.values().iter().zip(expected.values()).map(|(a, b)| (a - b).abs() / (1.0 + b.abs()));
        assert!(
            own.rows() == STEPS && gaps.fold(0.0, f32::max) < 1e-4,
            "{name}: {own:?} against {expected:?}"
        );
    }
}

/// It holds the tank's level at 0.3, and remembers its integral and its last error.
struct Pid;

impl Law for Pid {
    fn memory(&self) -> usize {
        2
    }

    fn act<N: Number>(&self, seen: &[N], _: &[N], memory: &mut [N]) -> Vec<N> {
        let (error, gain) = (seen[0].constant(0.3) - seen[0], |value| seen[0].constant(value));
        let change = error - memory[1];
        (memory[0], memory[1]) = (memory[0] + error, error);
        vec![gain(0.8) * error + gain(0.3) * memory[0] + gain(0.05) * change]
    }
}

#[test]
fn a_pid_is_judged_chosen_and_exported() {
    let project = crate::trust::tank(false);
    let run = project.run(&["--until", "judge", "--until", "clone"]);
    let (WithGoal(data), judge, clone): (_, Judge, Policy) =
        (load(&run, "dataset"), load(&run, "judge"), load(&run, "clone"));
    let (pid, judging) =
        (Limited::new(Pid, &data), Evaluator::new(&judge, &data, Trials::of(&data, 32, None), Seed::new(0)));
    let assessed = [("clone", judging.assess(&clone, false)), ("pid", judging.assess(&pid, false))];
    let assessed = assessed.map(|(name, assessment)| Assessed { name, assessment, dropped: false });
    let hidden_state = HiddenStateTest::of(&data, &Silent).unwrap();
    let ladder =
        gelato_evidence::Rule::default().decide(&assessed, 0, &judging.assess(&clone, true), hidden_state, 0);
    assert_eq!((&ladder.chosen[..], ladder.verdict), ("pid", Verdict::Better), "{ladder:#?}");

    project.write("export/controller.onnx", gelato_stages::export::controller(&pid, &["level".into()]).0);
    let step = vec![("reading", vec![vec![0.1]]), ("previous_action", vec![vec![0.0]])];
    for steps in run_graph(&project, "controller", &[step.clone(), step]).values() {
        assert!(
            steps.iter().zip([0.23, 0.28]).all(|(step, action)| (step[0][0][0] - action).abs() < 1e-6),
            "{steps:?}"
        );
    }
}
