//! Tasks whose value lies in how their episodes end: by chance, or at a goal that alone pays.

use crate::auto::tiny_auto;
use crate::data::{TRAIN, policy};
use crate::support::{Project, Run, assert_has};
use gelato_base::arrays::Matrix;
use gelato_base::sampling::{Seed, Stream};
use serde_json::Value;

/// From a state and an action to the next state, the reward, and whether the episode has ended.
type Task = fn(f32, f32, &mut Stream) -> (f32, f32, bool);

/// The log of some episodes of at most `steps` steps from the state 0, and their mean return.
fn play(task: Task, [episodes, steps]: [usize; 2], act: &dyn Fn(f32, &mut Stream) -> f32) -> (String, f64) {
    let (mut stream, mut total) = (Seed::new(0).stream("task", 0), 0.0);
    let mut log = "episode,obs_0,action_0,reward,terminal\n".to_owned();
    for episode in 0..episodes {
        let mut state = 0.0;
        for _ in 0..steps {
            let action = act(state, &mut stream);
            let (next, reward, ended) = task(state, action, &mut stream);
            log += &format!("{episode},{state},{action},{reward},{ended}\n");
            (state, total) = (next, total + f64::from(reward));
            if ended {
                break;
            }
        }
    }
    (log, total / episodes as f64)
}

/// `auto` on the log of random actions, with `bold` as its only candidate beside the clones.
fn trained(task: Task, size: [usize; 2], flags: &[&str]) -> (Project, Run) {
    let project = tiny_auto(
        "env = false\n[stages.dataset]\nsource = 'log.csv'\n[stages.model]\nsteps = 2500\nlearning_rate = 0.01\n\
         [stages.judge]\nsteps = 1500\n[stages.policy]\nepisodes = 512\n\
         [stages.clone]\nsteps = 600\nlearning_rate = 0.01\n\
         [stages.bold]\nsteps = 2000\nlearning_rate = 0.005\ntau = 0.05\ndiscount = 0.95\n\
         [stages.careful]\nenabled = false\n[stages.long]\nenabled = false\n\
         [stages.far]\nenabled = false\n[stages.firm]\nenabled = false",
    );
    project.write("log.csv", play(task, size, &|_, stream| stream.uniform(1.0)).0);
    let run = project.run(&[TRAIN, flags].concat());
    (project, run)
}

fn true_return(task: Task, steps: usize, run: &Run) -> f64 {
    let policy = policy(run);
    play(task, [1000, steps], &|state, _| policy.actions(&Matrix::new(vec![state], 1), None).row(0)[0]).1
}

fn candidates(run: &Run) -> Vec<Value> {
    run.stage("policy")["metrics"]["candidates"].as_array().unwrap().clone()
}

/// A higher fee earns more now, and drives the member away. No fee does so at even odds, and the lowest earns most.
#[test]
fn a_policy_is_charged_for_endings_that_are_less_likely_than_not() {
    let club: Task = |visits, fee, stream| {
        let leaves = stream.happens(0.02 + 0.08 * (1.0 + fee).powi(2));
        (0.5 * visits + stream.uniform(1.0), 1.5 + 0.5 * fee, leaves)
    };
    let (_project, run) = trained(club, [1000, 20], &[]);
    let [own, logged] = ["ending_rate", "logged_ending_rate"].map(|name| run.metric("model", name));
    assert!((own / logged - 1.0).abs() < 0.3, "the model ends {own} of its steps, and the logs {logged}");

    let (truth, bold) = (true_return(club, 20, &run), &candidates(&run)[2]);
    let [low, high] = ["low", "high"].map(|end| bold[format!("judged_return_{end}")].as_f64().unwrap());
    // The logs earn 11, the highest fee 5.9, and the best 16.8.
    assert!(truth > 15.0 && low < truth && truth < high && bold["verdict"] == "better", "{truth}: {bold}");
}

/// The same fee is best in every month but the last ones, when a member who leaves takes nothing away.
#[test]
fn a_policy_that_sees_the_month_spends_the_last_one_unless_the_task_goes_on() {
    let club: Task = |month, fee, stream| (month + 1.0, 1.5 + 0.5 * fee, stream.happens(0.2 + 0.18 * fee));
    // Every logged state is one of twelve, so the penalty would take the model's least error for a long way.
    let flags = ["--set=bold.lambda=0", "--set=bold.rollouts=200", "--set=bold.batch_size=128"];
    let (project, run) = trained(club, [1000, 12], &flags);
    assert_has(&run.notes("dataset"), &["episodes stop when `obs_0` is 11"]);
    let fees = policy(&run).actions(&Matrix::new(vec![0.0, 11.0], 1), None);
    assert!(fees.row(0)[0] < -0.5 && fees.row(1)[0] > 0.0, "{fees:?}: {:?}", candidates(&run));
    let endless = project.run(&["--until=dataset", "--set=dataset.deadline=false"]);
    assert!(!endless.notes("dataset").contains("episodes stop"));
}

#[test]
fn a_reward_that_few_steps_earn_is_learned_and_paid_once() {
    let corridor: Task = |place, step, _| {
        let place = (place + 0.2 * step).max(0.0);
        (place, f32::from(place > 1.0), place > 1.0)
    };
    let (_project, run) = trained(corridor, [400, 60], &[]);
    let [own, constant] = ["reward_error", "constant_reward_error"].map(|name| run.metric("model", name));
    assert!(own < 0.7 * constant, "{own} against {constant}");
    assert!(candidates(&run).iter().all(|own| own["judged_return"].as_f64().unwrap() <= 1.0));
    assert_eq!(true_return(corridor, 60, &run), 1.0, "{:?}", candidates(&run));
}
