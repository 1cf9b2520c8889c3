//! S3's refusals, throttling, conditions and redirects, as its documents give them.

use super::mock_s3::{Answer, Bucket};
use super::project;
use crate::sharing::speaking_to;
use crate::support::{Project, Run, assert_has};
use std::time::{Duration, Instant};

fn machine() -> Project {
    let pipeline = "remote = 's3://team/cache'\n[stages.command]\ncommand = 'sh make.sh'";
    project(pipeline, &[("make.sh", "echo 1 > $GELATO_OUTPUT/out")])
}

fn gelato(machine: &Project, bucket: &Bucket, args: &[&str]) -> Run {
    speaking_to(machine.command(args), &bucket.endpoint).output().unwrap().into()
}

fn push(bucket: &Bucket, more: &[&str]) -> Run {
    let machine = machine();
    machine.run(&["--set=remote=false"]);
    gelato(&machine, bucket, &[&["cache", "push", "p.toml"], more].concat())
}

#[track_caller]
fn assert_serves(bucket: &Bucket) {
    assert_has(&push(bucket, &[]).expect(0, &[]).stdout, &["pushed 1 entries"]);
    assert_eq!(gelato(&machine(), bucket, &["run", "p.toml", "--json"]).those("cached"), ["command"]);
}

#[test]
fn a_missing_file_may_be_forbidden_and_wrong_credentials_are_still_an_error() {
    let bucket = Bucket::start(|request, objects| {
        (request.method != "PUT" && !objects.contains_key(&request.path))
            .then(|| Answer::error(403, "AccessDenied"))
    });
    let run = gelato(&machine(), &bucket, &["run", "p.toml"]).expect(0, &[]);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    gelato(&machine(), &bucket, &["cache", "pull", "p.toml"]).expect(0, &["answered 403"]);
    assert_serves(&bucket);

    for code in ["SignatureDoesNotMatch", "InvalidAccessKeyId"] {
        let bucket = Bucket::start(move |_, _| Some(Answer::error(403, code)));
        gelato(&machine(), &bucket, &["run", "p.toml"]).expect(0, &["cannot read the remote", code]);
    }
    push(&Bucket::start(|_, _| Some(Answer::error(403, "AccessDenied"))), &[]).expect(1, &["AccessDenied"]);
}

#[test]
fn a_busy_server_is_asked_again_until_patience_ends() {
    let mut first = None;
    assert_serves(&Bucket::start(move |request, _| {
        let is_busy = request.method == "PUT"
            && first.get_or_insert_with(Instant::now).elapsed() < Duration::from_secs(2);
        is_busy.then(|| Answer::error(503, "SlowDown"))
    }));
    let always = Bucket::start(|_, _| Some(Answer::error(503, "SlowDown")));
    push(&always, &["--set=remote_timeout_seconds=0.4"]).expect(1, &["503", "SlowDown"]);
}

#[test]
fn of_two_pushes_at_once_the_first_stays() {
    let mut has_conflicted = false;
    let bucket = Bucket::start(move |request, objects| {
        if request.method != "PUT" || !request.path.contains("/entries/") {
            return None;
        }
        if !std::mem::replace(&mut has_conflicted, true) {
            return Some(Answer::error(409, "ConditionalRequestConflict"));
        }
        objects.insert(request.path.clone(), b"the rival's".into());
        None
    });
    assert_has(&push(&bucket, &[]).expect(0, &[]).stdout, &["pushed 0 entries", "1 were there"]);
    assert!(bucket.objects.lock().unwrap().values().any(|bytes| bytes == b"the rival's"));

    assert_serves(&Bucket::start(|request, _| {
        request.headers.contains_key("if-none-match").then(|| Answer::error(501, "NotImplemented"))
    }));
}

#[test]
fn requests_are_signed_again_for_the_region_that_the_server_names() {
    for (status, code) in [(301, "PermanentRedirect"), (400, "AuthorizationHeaderMalformed")] {
        assert_serves(&Bucket::start(move |request, _| {
            let is_elsewhere = !request.headers["authorization"].contains("/eu-north-1/s3/");
            is_elsewhere.then(|| Answer {
                headers: "x-amz-bucket-region: eu-north-1\r\n",
                ..Answer::error(status, code)
            })
        }));
    }
}
