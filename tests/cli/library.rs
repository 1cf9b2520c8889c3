//! The library, as a program other than the command line uses it.

use crate::support::Project;
use gelato::{ErrorKind, Event, Override, RunOptions, Selection, Session, State, Status};
use std::sync::Mutex;
use std::sync::atomic::Ordering;

fn run(session: &Session, project: &Project, observe: &(dyn Fn(Event) + Sync)) -> Status {
    let mut pipeline = session.resolve(project.path("p.toml"), &[]).unwrap();
    session.run(&mut pipeline, &RunOptions::default(), observe).unwrap()
}

fn outputs(status: &Status) -> Vec<Option<String>> {
    status.stages.iter().map(|stage| stage.output.clone()).collect()
}

#[test]
fn stopping_one_session_leaves_another_running_and_it_resumes_to_the_same_bytes() {
    let project = Project::new();
    project.extend("[stages.model]\nsteps = 300");
    let [stopped, other] =
        ["a", "b"].map(|cache| Session::new(project.path(cache), 1.try_into().ok()).unwrap());
    let (flag, steps) = (stopped.stop_flag(), Mutex::new(0));
    let stop_at_step_150 = |event| {
        if let Event::Advanced { stage, units } = event
            && stage == "model"
        {
            *steps.lock().unwrap() += units;
            flag.store(*steps.lock().unwrap() >= 150, Ordering::Relaxed);
        }
    };
    let (first, whole) = std::thread::scope(|scope| {
        let whole = scope.spawn(|| run(&other, &project, &|_| {}));
        (run(&stopped, &project, &stop_at_step_150), whole.join().unwrap())
    });
    assert_eq!(first.stage("model").unwrap().state, State::Skipped);
    assert!(whole.stages.iter().all(|stage| stage.state == State::Ran));

    let status = project.gelato(&["status", "p.toml", "--cache-dir", "a"]).expect(0, &[]);
    crate::support::assert_has(&status.stdout, &["checkpoint at step 150 of 300"]);

    flag.store(false, Ordering::Relaxed);
    let finished = Mutex::new(Vec::new());
    let resumed = run(&stopped, &project, &|event| {
        if let Event::Finished { stage, .. } = event {
            finished.lock().unwrap().push(stage);
        }
    });
    assert_eq!(finished.into_inner().unwrap().len(), 7);
    assert_eq!(outputs(&resumed), outputs(&whole));
}

#[test]
fn an_error_has_its_kind_place_and_hint_as_fields_and_a_plan_writes_nothing() {
    let project = Project::new();
    let session = Session::new(project.path("cache"), None).unwrap();
    let pipeline = session.resolve(project.path("p.toml"), &[Override::set("policy.steps=7")]).unwrap();
    let plan = session.plan(&pipeline, &Selection::default()).unwrap();
    assert_eq!(plan.stage("policy").unwrap().steps, Some(7));
    assert!(!project.path("cache").exists());

    project.extend("[stages.penalty]\nalpha_pox = 0.9");
    let error = session.resolve(project.path("p.toml"), &[]).err().unwrap();
    assert_eq!((error.kind, error.hint.as_deref()), (ErrorKind::Invalid, Some("did you mean `alpha_prox`?")));
    assert_eq!(error.place.unwrap().position, Some((3, 1)));
}

#[test]
fn the_steps_that_are_announced_are_those_that_run_and_each_stage_has_its_number() {
    let project = Project::new();
    project.extend("[stages.model]\nsteps = 400\nfull_rows = 32_000");
    let (session, announced) = (Session::new(project.path("cache"), None).unwrap(), Mutex::new(Vec::new()));
    let status = run(&session, &project, &|event| match event {
        Event::Expected { stage, work } | Event::Started { stage, work, .. } if stage == "model" => {
            announced.lock().unwrap().push(work.unwrap().steps)
        }
        _ => {}
    });
    assert_eq!(announced.into_inner().unwrap(), [400, 100, 100]);
    assert_eq!(status.stage("model").unwrap().metrics["updates"], 100);

    project.run(&["--until=dataset"]);
    assert_eq!(project.status(&[]).stage("model")["steps"], 100);
    project.attempt(&[]).expect(0, &["[model] running (not run yet), stage 1 of 7", "stage 7 of 7"]);
}
