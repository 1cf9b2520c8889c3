use super::cohort::Seat;
use super::*;
use crate::imagine::Transition;

/// With α = 0.1 and a fixed policy, the bonus adds γ α times its entropy to a target.
#[test]
fn the_entropy_bonus_in_the_target_is_that_of_the_squashed_gaussian() {
    let (device, seed) = (gelato_nn::test_device(), Seed::new(0));
    let step = Transition { state: &[1.0], action: &[0.0], reward: 1.0, next_state: &[1.0], discount: 0.5 };
    let [plain, soft] = [false, true].map(|entropy_in_target| {
        let config = SacConfig { entropy_in_target, ..SacConfig::new(&[], Schedule::new(1, 1, 0.0), 0.0, 1) };
        let (mut sac, init) = (Sac::new(1, 1, config, seed, &device), &mut Init::new(seed, &device));
        sac.actor.mean = nn::Dense::new(1, 1, 0.0, init);
        sac.actor.log_std = nn::Dense::of(init.constant(1, 0.0), init.constant(1, -4.0));
        let request = Request { step: 0, batch: Batch::new([step; 4000], &device), imitation: None };
        let inputs = sac.prepare(vec![request]).iter().map(|input| nn::tensor(input, &device)).collect();
        nn::scalar(sac.targets(&Inputs::new(inputs), &(0..4000)).mean())
    });
    // So narrow a Gaussian at 0 is hardly squashed.
    let entropy = 0.5 * (std::f32::consts::TAU * std::f32::consts::E).ln() - 4.0;
    assert!((soft - plain - 0.05 * entropy).abs() < 2e-3);
}

#[test]
fn a_given_temperature_is_where_it_starts_and_the_most_that_it_can_be() {
    let (device, seed) = (gelato_nn::test_device(), Seed::new(0));
    let step = Transition { state: &[1.0], action: &[0.0], reward: 1.0, next_state: &[1.0], discount: 0.5 };
    // The actor stands still. Adam's first step is as long as its rate, whatever the gradient.
    let after_one_update = |log_std: f32| {
        let config = SacConfig::new(&[], Schedule::new(1, 1, 0.0), 0.0, 1);
        let config = SacConfig { greatest_temperature: Some(2.0), temperature_rate: 0.1, ..config };
        let (mut sac, init) =
            (Sac::new(1, 1, config, seed, &device), &mut Init::new(seed, &device.clone().autodiff()));
        sac.actor.mean = nn::Dense::new(1, 1, 0.0, init);
        sac.actor.log_std = nn::Dense::of(init.constant(1, 0.0), init.constant(1, log_std));
        let logged = sac.learn(0, Batch::new([step; 64], &device), None);
        nn::scalar(logged.into_iter().find(|(name, _)| *name == "temperature").unwrap().1)
    };
    assert!((after_one_update(-0.5) - 2.0 * (-0.1f32).exp()).abs() < 1e-3);
    assert_eq!(after_one_update(-6.0), 2.0);
}

/// One state that leads to itself, paying `1 − (a − ½)²`. The best action is ½, worth 1 / (1 − γ).
#[test]
fn finds_the_known_optimum_of_a_one_state_task() {
    let (device, seed, steps) = (gelato_nn::test_device(), Seed::new(0), 2500);
    let config = SacConfig::new(&[32, 32], Schedule::new(steps, 64, 3e-3), 0.05, 1);
    let mut sac = Sac::new(1, 1, config, seed, &device);
    for step in 0..steps {
        let mut stream = seed.stream("batch", step);
        let actions: Vec<[f32; 1]> = (0..64).map(|_| [stream.uniform(1.0)]).collect();
        let rows = actions.iter().map(|action| Transition {
            state: &[1.0],
            action,
            reward: 1.0 - (action[0] - 0.5).powi(2),
            next_state: &[1.0],
            discount: 0.5,
        });
        sac.learn(step, Batch::new(rows, &device), None);
    }
    let state = nn::column([1.0], &device);
    let action = sac.actor.valid().forward(state.clone()).mean_action();
    assert!((nn::scalar(action.clone()) - 0.5).abs() < 0.05);
    assert!(
        (nn::scalar(least(sac.critics.each_ref().map(|critic| &critic.target), state, action)) - 2.0).abs()
            < 0.05
    );
}

/// One of several agents of one shape, which differ in all else.
fn agent(number: usize) -> Sac {
    let schedule = Schedule::new(20 + number, 8, 1e-3 * (1 + number) as f64);
    let config = SacConfig {
        entropy_in_target: true,
        value_floor: (number == 1).then_some(0.3),
        greatest_temperature: (number == 2).then_some(0.5),
        temperature_rate: 2e-3 * number as f64,
        ..SacConfig::new(&[6, 5], schedule, 0.1, 2)
    };
    Sac::new(3, 2, config, Seed::new(number as u64), &gelato_nn::test_device())
}

/// Agent 2 imitates, and agent 3 is fed rewards that are not numbers.
fn request(number: usize, step: usize) -> Request {
    let (device, mut stream) = (Device::flex(), Seed::new(number as u64).stream("batch", step));
    let mut columns = |count| nn::tensor(&stream.normals(8, count), &device);
    let rewards = columns(1) * if number == 3 { f32::NAN } else { 1.0 };
    let batch =
        Batch::of_columns(rewards, nn::column([0.9; 8], &device), [columns(3), columns(3)], columns(2));
    Request { step, batch, imitation: (number == 2).then(|| nn::values(columns(1).abs())) }
}

/// The last update's figures, and every weight.
fn outcome(sac: &Sac, logged: Logged) -> Vec<f32> {
    let critics = sac.critics.iter().flat_map(|own| [&own.network, &own.target]).flat_map(params::list);
    let weights = params::list(&sac.actor).into_iter().chain(critics).flat_map(nn::values);
    logged.into_iter().flat_map(|(_, figure)| nn::values(figure)).chain(weights).collect()
}

#[test]
fn agents_that_join_and_leave_a_cohort_at_any_step_learn_as_each_does_alone() {
    let steps = [0..9, 3..7, 4..13, 0..5];
    let gate = std::sync::Barrier::new(steps.len());
    let in_cohort = |number: usize| {
        let seat = Seat::take(&agent(number)).unwrap();
        let mut logged = Vec::new();
        gate.wait();
        steps[number].clone().for_each(|step| logged = seat.update(request(number, step)));
        outcome(&seat.current(), logged)
    };
    let together = std::thread::scope(|scope| {
        // Each has threads of its own, as a stage has.
        let start = |number| {
            scope.spawn(move || gelato_base::machine::thread_pool(1).unwrap().install(|| in_cohort(number)))
        };
        [0, 1, 2, 3].map(start).map(|thread| thread.join().unwrap())
    });
    for (number, together) in together.iter().enumerate().take(3) {
        let (mut alone, mut logged) = (Sac { is_stack: true, ..agent(number) }, Vec::new());
        for Request { step, batch, imitation } in steps[number].clone().map(|step| request(number, step)) {
            logged = alone.learn(step, batch, imitation);
        }
        let alone = outcome(&alone, logged);
        assert!(
            alone.len() == together.len() && alone.iter().zip(together).all(|(a, b)| (a - b).abs() < 1e-4)
        );
    }
    assert!(together[3][0].is_nan());
}

/// A cohort's timing decides who shares a round, so this fixes it.
#[test]
fn a_stack_of_three_makes_the_updates_of_its_members() {
    let mut alone = [0, 1, 2].map(|number| Sac { is_stack: true, ..agent(number) });
    let mut stack = Sac::join(&alone);
    for step in 0..5 {
        let requests = [0, 1, 2].map(|number| request(number, step + 2 * number));
        for (sac, own) in alone.iter_mut().zip(&requests) {
            sac.learn(own.step, own.batch.clone(), own.imitation.clone());
        }
        let inputs = stack.prepare(requests.into());
        stack.update(inputs.iter().map(|input| nn::tensor(input, &stack.device())).collect());
    }
    for (place, alone) in alone.iter().enumerate() {
        let [a, b, first] = [alone, &stack.member(place), &agent(place)].map(|sac| outcome(sac, Vec::new()));
        assert!(a.iter().zip(&b).all(|(a, b)| (a - b).abs() < 1e-4));
        assert!(a.iter().zip(&first).any(|(a, first)| (a - first).abs() > 1e-3));
    }
}

/// A state is worth twice its number. Two draws of three members have the means 1, 2 and 3 for the first step, and 5 for the second.
#[test]
fn the_inconsistency_is_the_deviation_of_the_members_mean_values() {
    let (device, seed) = (gelato_nn::test_device(), Seed::new(0));
    let mut sac = Sac::new(1, 1, SacConfig::new(&[], Schedule::new(1, 1, 0.0), 0.0, 1), seed, &device);
    for critic in &mut sac.critics {
        params::replace(
            &mut critic.target,
            vec![nn::column([2.0, 0.0], &device), nn::column([0.0], &device)],
        );
    }
    let draws = [[0.0, 4.0, 2.0, 6.0], [2.0, 5.0, 2.0, 5.0], [-1.0, 10.0, 7.0, 0.0]];
    let next_states = draws.map(|states| nn::column(states, &device)).into();
    assert_eq!(nn::values(sac.inconsistency(next_states, 2, &mut seed.stream("noise", 0))), [2.0, 0.0]);
}
