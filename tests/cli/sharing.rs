//! A cache that several machines share. Each project stands for one machine, and each promise is held against a
//! folder and against S3.

use crate::s3::{KEY, SECRET, Server};
use crate::support::{Project, Run, STAGES, assert_has, wait_until};
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

enum Remote<'a> {
    Folder(Project),
    S3 { server: &'a Server, prefix: &'static str },
}

/// Never the user's own credentials, servers or proxies.
pub fn speaking_to(mut command: Command, endpoint: &str) -> Command {
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
        command.env_remove(name);
    }
    command.envs([
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_ACCESS_KEY_ID", KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
    ]);
    command.envs([
        ("AWS_CONFIG_FILE", "none"),
        ("AWS_SHARED_CREDENTIALS_FILE", "none"),
        ("NO_PROXY", "127.0.0.1"),
    ]);
    command
}

impl Remote<'_> {
    fn command(&self, machine: &Project, args: &[&str]) -> Command {
        let (mut command, address) = match self {
            Self::Folder(folder) => (machine.command(args), folder.path("remote").display().to_string()),
            Self::S3 { server, prefix } => {
                (speaking_to(machine.command(args), &server.endpoint()), format!("s3://team/{prefix}"))
            }
        };
        command.env("GELATO_REMOTE", address);
        command
    }

    fn gelato(&self, machine: &Project, args: &[&str]) -> Run {
        self.command(machine, args).output().unwrap().into()
    }

    #[track_caller]
    fn copy(&self, machine: &Project, direction: &str) -> Value {
        serde_json::from_str(
            &self.gelato(machine, &["cache", direction, "p.toml", "--json"]).expect(0, &[]).stdout,
        )
        .unwrap()
    }

    #[track_caller]
    fn run(&self, machine: &Project) -> Run {
        self.gelato(machine, &["run", "p.toml", "--json"]).expect(0, &[])
    }

    fn read(&self, name: &str) -> Vec<u8> {
        match self {
            Self::Folder(folder) => std::fs::read(folder.path(&format!("remote/{name}"))).unwrap(),
            Self::S3 { server, prefix } => server.request("GET", &format!("{prefix}/{name}"), &[]).unwrap(),
        }
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        match self {
            Self::Folder(folder) => folder.write(&format!("remote/{name}"), bytes),
            Self::S3 { server, prefix } => {
                drop(server.request("PUT", &format!("{prefix}/{name}"), bytes).unwrap())
            }
        }
    }
}

fn trained(changes: &str) -> (Project, Run) {
    let machine = machine(changes);
    let run = machine.run(&[]);
    (machine, run)
}

fn machine(changes: &str) -> Project {
    let machine = Project::new();
    machine.extend(changes);
    machine
}

fn an_empty_cache_runs_no_stage(remote: &Remote) {
    let ((first, run), second) = (trained(""), Project::new());
    assert_eq!(remote.copy(&first, "push")["copied"], 8);
    assert_eq!(remote.copy(&first, "push")["present"], 8);
    let pulled = remote.run(&second);
    assert_eq!(pulled.those("cached"), STAGES);
    assert_eq!(
        (pulled.outputs(), pulled.text("eval", "reason")),
        (run.outputs(), "pulled from the remote".into())
    );
    assert_eq!(pulled.stage("eval")["metrics"], run.stage("eval")["metrics"]);
    let curves = format!(".gelato/entries/{}/curves.json", run.text("model", "key"));
    assert_eq!(second.read(&curves), first.read(&curves));
    second.gelato(&["cache", "verify"]).expect(0, &[]);

    // An edit runs only what the remote lacks, and `pull` runs nothing.
    assert_eq!(remote.run(&machine("[stages.policy]\nlambda = 2")).those("ran"), ["policy", "eval"]);
    let done = remote.copy(&machine("[stages.policy]\nlambda = 3"), "pull");
    assert_eq!([&done["copied"], &done["missing"]], [&Value::from(6), &["policy", "eval"].into()]);
    let third = Project::new();
    remote.gelato(&third, &["cache", "pull", "--all"]).expect(0, &[]);
    assert_eq!(third.status(&[]).those("cached"), STAGES);
    let forced = remote.gelato(&Project::new(), &["run", "p.toml", "--json", "-f", "model"]);
    assert_eq!(forced.expect(0, &[]).those("ran"), ["model"]);
    assert_eq!(
        second.program("grep").args(["-r", "-e", SECRET, "-e", KEY, "."]).status().unwrap().code(),
        Some(1)
    );
}

/// A stage whose output takes several parts to send, and differs each time that it is made.
const LARGE: &str = "[stages.large]\nkind = 'command'\ncommand = ['sh', '-c', 'mkdir $0/deep; head -c 40000000 /dev/urandom > $0/deep/noise', '{output}']";

fn a_killed_push_loses_nothing(remote: &Remote) {
    let (first, run) = trained(LARGE);
    let mut partial = 0;
    for entries in [1, 3, 6] {
        let mut push = remote.command(&first, &["cache", "push", "p.toml"]).spawn().unwrap();
        let sent = BufReader::new(push.stderr.take().unwrap()).lines().take(entries).count();
        std::thread::sleep(Duration::from_millis(10 * sent as u64));
        push.kill().unwrap();
        push.wait().unwrap();
        let second = machine(LARGE);
        partial += usize::from(remote.copy(&second, "pull")["missing"] != Value::Array(Vec::new()));
        second.gelato(&["cache", "verify"]).expect(0, &[]);
    }
    assert!(partial > 0, "no push was cut off");
    remote.copy(&first, "push");
    assert_eq!(remote.run(&machine(LARGE)).outputs(), run.outputs());
}

fn two_racing_pushes_lose_nothing(remote: &Remote) {
    let machines = [trained(LARGE), trained(LARGE)];
    let pushes = machines
        .each_ref()
        .map(|(machine, _)| remote.command(machine, &["cache", "push", "p.toml"]).spawn().unwrap());
    pushes.into_iter().for_each(|push| drop(Run::from(push.wait_with_output().unwrap()).expect(0, &[])));
    let pulled = remote.run(&machine(LARGE));
    assert_eq!(pulled.those("cached").len(), 9);
    assert!(machines.iter().any(|(_, run)| run.outputs() == pulled.outputs()));
    // The entry that won stays, so that what others have built on it stays within reach.
    assert!(machines.iter().all(|(machine, _)| remote.copy(machine, "push")["copied"] == 0));
}

fn damage_costs_one_stage_and_a_push_mends_it(remote: &Remote) {
    let (first, run) = trained("");
    remote.copy(&first, "push");
    let [name, other] = ["model", "embed"].map(|stage| format!("entries/{}", run.text(stage, "key")));
    let manifest = String::from_utf8(remote.read(&name)).unwrap();
    let flipped = |file: &str| {
        let hash = serde_json::from_str::<Value>(&manifest).unwrap()["files"][file]["hash"].take();
        let object = format!("objects/{}", hash.as_str().unwrap());
        let mut bytes = remote.read(&object);
        bytes[100] ^= 1;
        (object, bytes)
    };
    for (name, bytes) in [
        flipped("files/model.safetensors"),
        (name.clone(), manifest.as_bytes()[..50].into()),
        (name.clone(), manifest.replace("curves.json", "../../../../escaped").into()),
        (name.clone(), remote.read(&other)),
    ] {
        remote.write(&name, &bytes);
        remote.gelato(&Project::new(), &["cache", "pull", "p.toml"]).expect(1, &["cannot pull `model`"]);
        let second = Project::new();
        let rerun = remote.run(&second).expect(0, &["warning: cannot pull `model`", "damaged"]);
        assert_eq!((rerun.those("ran"), rerun.outputs()), (vec!["model".to_owned()], run.outputs()));
        assert!(!second.path("escaped").exists());
        assert_eq!(remote.copy(&second, "push")["copied"], 1);
        assert_eq!(remote.run(&Project::new()).those("cached"), STAGES);
    }
}

/// Each has a prefix of its own in the bucket.
type Promise = (&'static str, fn(&Remote));

const PROMISES: [Promise; 4] = [
    ("empty", an_empty_cache_runs_no_stage),
    ("killed", a_killed_push_loses_nothing),
    ("racing", two_racing_pushes_lose_nothing),
    ("damaged/deep", damage_costs_one_stage_and_a_push_mends_it),
];

#[test]
fn a_folder_serves_an_empty_cache_and_survives_kills_races_and_damage() {
    PROMISES.iter().for_each(|(_, hold)| hold(&Remote::Folder(Project::new())));
}

#[test]
#[ignore = "needs SeaweedFS's `weed`"]
fn s3_serves_an_empty_cache_and_survives_kills_races_and_damage_on_seaweedfs() {
    let server = &Server::start();
    PROMISES.iter().for_each(|(prefix, hold)| hold(&Remote::S3 { server, prefix }));

    // Credentials come from a profile too. Wrong ones, or a wrong bucket, cost a warning.
    let remote = Remote::S3 { server, prefix: "empty" };
    let run = |variables: &[(&str, &str)]| {
        let machine = Project::new();
        machine.write("keys", format!("[default]\naws_access_key_id = x\n[work]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"));
        let mut command = remote.command(&machine, &["run", "p.toml", "--json"]);
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        command.envs([("AWS_SHARED_CREDENTIALS_FILE", "keys"), ("AWS_PROFILE", "work")]);
        Run::from(command.envs(variables.iter().copied()).output().unwrap()).expect(0, &[])
    };
    assert_eq!(run(&[]).those("cached"), STAGES);
    let refused = run(&[("AWS_ACCESS_KEY_ID", KEY), ("AWS_SECRET_ACCESS_KEY", "wrong")]);
    assert_eq!(refused.expect(0, &["cannot read the remote", "403"]).those("ran"), STAGES);
    run(&[("GELATO_REMOTE", "s3://taem")]).expect(0, &["there is no such bucket"]);
}

#[test]
fn a_remote_that_is_down_silent_or_slow_costs_one_warning() {
    let endpoint = |listener: &TcpListener| format!("http://{}", listener.local_addr().unwrap());
    let [closed, silent, slow] = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let endpoints = [&closed, &silent, &slow].map(endpoint);
    drop(closed);
    std::thread::spawn(move || {
        for mut stream in slow.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]);
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\nETag: \"a\"\r\n\r\n");
            while stream.write_all(b" ").is_ok() {
                std::thread::sleep(Duration::from_millis(100));
            }
        }
    });
    for endpoint in &endpoints {
        let machine = machine("remote = 's3://team/cache'\nremote_timeout_seconds = 1");
        let run: Run =
            speaking_to(machine.command(&["run", "p.toml", "--json"]), endpoint).output().unwrap().into();
        let run = run.expect(0, &["warning: cannot read the remote `s3://team/cache`"]);
        assert_eq!(
            (run.those("ran"), run.stderr.matches("warning").count()),
            (STAGES.map(String::from).into(), 1)
        );
        let push: Run =
            speaking_to(machine.command(&["cache", "push", "p.toml"]), endpoint).output().unwrap().into();
        push.expect(1, &["cannot push to `s3://team/cache`"]);
    }

    // Ctrl-C does not wait for it.
    let patient = machine("remote = 's3://team'\nremote_timeout_seconds = 1e5");
    let running = speaking_to(patient.command(&["run", "p.toml"]), &endpoints[1]).spawn().unwrap();
    wait_until("it asks", || !patient.cached("locks").is_empty());
    patient.program("kill").args(["-INT", &running.id().to_string()]).status().unwrap();
    Run::from(running.wait_with_output().unwrap()).expect(130, &[]);
}

#[test]
fn a_remote_is_found_from_its_pipeline_and_a_wrong_address_is_refused() {
    let (project, _) = trained("");
    project.gelato(&["cache", "push", "p.toml"]).expect(2, &["there is no remote"]);
    project.write("sub/q.toml", "extends = '../p.toml'\nremote = 'shared'");
    assert_has(
        &project.gelato(&["cache", "push", "sub/q.toml"]).expect(0, &[]).stdout,
        &["pushed 8 entries"],
    );
    assert!(project.path("sub/shared/entries").is_dir());
    assert_eq!(project.status(&["--set", "remote=elsewhere"]).those("cached"), STAGES);
    project.attempt(&["--set", "remote=ftp://host"]).expect(2, &["`ftp://`"]);
    let refused = project
        .gelato(&["cache", "push", "--all", "--remote", "s3://me:hunter2@team"])
        .expect(2, &["no credentials"]);
    assert!(!refused.stderr.contains("hunter2"));
    machine("remote = 'unmounted'").run(&[]).expect(0, &["warning: cannot read the remote"]);
}
