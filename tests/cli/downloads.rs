//! Named datasets, against a server on this machine.

use crate::fixture::Table;
use crate::formats::{files, written};
use crate::python::PYTHON;
use crate::support::{Project, Run, assert_has, repository};
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

const PATH: &str = "/gym_mujoco_v2/hopper_medium-v2.hdf5";

/// Serves files by path. Each answer is cut off after the next of `breaks` bytes, while those last.
pub struct Server {
    pub address: String,
    /// The first byte that each request asked for.
    asked: Arc<Mutex<Vec<usize>>>,
    /// The statuses, with any headers, that the next requests get in place of a file. The last is first.
    pub refusals: Arc<Mutex<Vec<&'static str>>>,
    /// The header of each request that had a token.
    pub tokens: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start(files: HashMap<String, Vec<u8>>, breaks: Vec<usize>, ranges: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: format!("http://{}", listener.local_addr().unwrap()),
            asked: Arc::default(),
            refusals: Arc::default(),
            tokens: Arc::default(),
        };
        let (refusals, tokens) = (server.refusals.clone(), server.tokens.clone());
        let (asked, mut breaks) = (server.asked.clone(), breaks.into_iter());
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten().take(100) {
                let lines: Vec<String> = BufReader::new(&client)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let start = lines.iter().find_map(|line| {
                    line.to_lowercase().strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok()
                });
                asked.lock().unwrap().push(start.unwrap_or(0));
                tokens.lock().unwrap().extend(lines.iter().find(|line| line.contains("Bearer")).cloned());
                let refusal = refusals.lock().unwrap().pop();
                let (status, body) =
                    match (files.get(lines[0].split(' ').nth(1).unwrap()), start.filter(|_| ranges)) {
                        _ if refusal.is_some() => (refusal.unwrap_or_default().to_owned(), &[][..]),
                        (None, _) => ("404 Not Found".to_owned(), &[][..]),
                        (Some(file), None) => ("200 OK".to_owned(), &file[..]),
                        (Some(file), Some(start)) => (
                            format!(
                                "206 Partial\r\nContent-Range: bytes {start}-{}/{}",
                                file.len() - 1,
                                file.len()
                            ),
                            &file[start..],
                        ),
                    };
                write!(
                    client,
                    "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                )
                .unwrap();
                client.write_all(&body[..breaks.next().unwrap_or(body.len())]).unwrap();
            }
        });
        server
    }

    pub fn asked(&self) -> Vec<usize> {
        self.asked.lock().unwrap().clone()
    }
}

fn hopper() -> Vec<u8> {
    let mut table = Table::walk(1, 100);
    table.0.extend([("observations", (vec![1.0; 1100], 11)), ("actions", (vec![0.5; 300], 3))]);
    table.hdf5()
}

pub fn project(source: &str, mirror: &str) -> Project {
    let project = Project::new();
    project.write("tiny.toml", project.read("tiny.toml").replace("env = \"detour\"", ""));
    project.extend(&format!("[stages.dataset]\nsource = '{source}'\nmirror = '{mirror}'"));
    project
}

fn gelato(project: &Project, args: &[&str]) -> Run {
    let mut command = project.command(args);
    command.env("D4RL_DATASET_DIR", project.path("d4rl")).env("MINARI_DATASETS_PATH", project.path("minari"));
    command.env("NO_PROXY", "127.0.0.1").env_remove("MINARI_REMOTE").output().unwrap().into()
}

fn fetch(project: &Project, checked: bool) -> Run {
    let sum: String = Sha256::digest(hopper()).iter().map(|byte| format!("{byte:02x}")).collect();
    let setting = format!("dataset.sha256='{sum}'");
    let own_sum: &[&str] = if checked { &["--set", &setting] } else { &[] };
    gelato(project, &[&["run", "p.toml", "--json", "--until", "dataset"], own_sum].concat())
}

#[test]
fn a_file_in_d4rls_folder_is_used_and_brings_its_environment() {
    let server = Server::start(HashMap::new(), Vec::new(), true);
    let project = project("d4rl:hopper-medium-v2", &server.address);
    assert_eq!(
        gelato(&project, &["run", "p.toml", "-n", "--json"]).expect(0, &[]).text("dataset", "state"),
        "stale"
    );
    project.write("d4rl/hopper_medium-v2.hdf5", hopper());
    let run = fetch(&project, false).expect(0, &[]);
    assert!(run.metric("dataset", "normalized_score") > 0.0 && server.asked().is_empty());
    assert_has(&run.stdout, &["read from d4rl:hopper-medium-v2"]);
    gelato(&project, &["run", "p.toml", "--set", "dataset.source=d4rl:hopper-meduim-v2"])
        .expect(2, &["not one of D4RL's"]);
    gelato(
        &project,
        &["run", "p.toml", "--set", "dataset.source=d4rl:halfcheetah-medium-v2", "--set", "env=walker2d"],
    )
    .expect(2, &["the data is of `halfcheetah`"]);
}

#[test]
fn a_download_resumes_after_a_break_within_a_run_and_in_the_next() {
    let server = Server::start([(PATH.to_owned(), hopper())].into(), vec![1000, 500, 0], true);
    let project = project("d4rl:hopper-medium-v2", &server.address);
    assert_eq!(fetch(&project, true).expect(1, &["resuming from byte 1000"]).those("failed"), ["dataset"]);
    assert!(!project.path("d4rl/hopper_medium-v2.hdf5").exists());
    assert_eq!(fetch(&project, true).expect(0, &[]).metric("dataset", "steps"), 100.0);
    assert_eq!(fetch(&project, true).those("cached"), ["dataset"]);
    assert_eq!(server.asked(), [0, 1000, 1500, 1500]);
}

#[test]
fn a_server_that_ignores_ranges_still_gives_the_whole_file() {
    let server = Server::start([(PATH.to_owned(), hopper())].into(), vec![1000], false);
    assert_eq!(
        fetch(&project("d4rl:hopper-medium-v2", &server.address), true)
            .expect(0, &[])
            .metric("dataset", "steps"),
        100.0
    );
}

#[test]
fn a_busy_server_is_asked_again_when_it_says_and_a_plain_copy_serves_as_a_mirror() {
    let server = Server::start([("/hopper_medium-v2.hdf5".to_owned(), hopper())].into(), Vec::new(), true);
    let project = project("d4rl:hopper-medium-v2", &server.address);
    server.refusals.lock().unwrap().push("429 Too Many Requests\r\nRetry-After: 86400");
    fetch(&project, true).expect(1, &["429", "a wait of 86400 s"]);
    let past = "503 Service Unavailable\r\nRetry-After: Wed, 21 Oct 2015 07:28:00 GMT";
    server.refusals.lock().unwrap().extend([
        past,
        "429 Too Many Requests\r\nRetry-After: 0",
        "502 Bad Gateway",
    ]);
    fetch(&project, true)
        .expect(0, &["502 Bad Gateway; asking again in 1 s", "429 Too Many Requests; asking again in 0 s"]);
}

#[test]
fn the_hubs_token_goes_to_the_hub_and_to_no_mirror() {
    let [hub, mirror] = [(); 2].map(|()| Server::start(HashMap::new(), Vec::new(), true));
    hub.refusals.lock().unwrap().push("401 Unauthorized");
    for (address, message) in
        [("", "`HF_TOKEN`"), (&mirror.address[..], "/own/set-v0/data/metadata.json: the server answered 404")]
    {
        let project = project("minari:own/set-v0", address);
        let mut command = project.command(&["run", "p.toml"]);
        command
            .env("MINARI_DATASETS_PATH", project.path("minari"))
            .env_remove("MINARI_REMOTE")
            .env_remove("GELATO_MIRROR");
        command.env("NO_PROXY", "127.0.0.1").env("HF_ENDPOINT", &hub.address).env("HF_TOKEN", "secret");
        assert!(!Run::from(command.output().unwrap()).expect(1, &[message]).stderr.contains("secret"));
    }
    assert_eq!([&hub, &mirror].map(|server| server.tokens.lock().unwrap().len()), [1, 0]);
}

#[test]
fn a_download_with_another_checksum_is_discarded() {
    let server = Server::start([(PATH.to_owned(), hopper())].into(), Vec::new(), true);
    let project = project("d4rl:hopper-medium-v2", &server.address);
    fetch(&project, false).expect(1, &["its SHA-256 is", "discarded"]);
    assert!(files(&project.path("d4rl")).is_empty());
}

#[test]
fn with_no_server_the_error_gives_the_address_and_the_place_for_the_file() {
    // A listener that hangs up at once, so that the address is ours and still gives nothing.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mirror = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().take(10).for_each(drop));
    fetch(&project("d4rl:hopper-medium-v2", &mirror), false)
        .expect(1, &[&format!("{mirror}{PATH}"), "d4rl/hopper_medium-v2.hdf5` yourself"]);
    fetch(&project("minari:mujoco/hopper/medium-v0", &mirror), false)
        .expect(1, &["mujoco/resolve/main/hopper/medium-v0/data/", "data/metadata.json` yourself"]);
}

#[test]
fn minari_datasets_arrive_in_minaris_folder() {
    for name in ["minari-hdf5", "minari-parquet"] {
        let folder = written("full").join(name);
        let address = |path: &std::path::Path| {
            format!(
                "/datasets/farama-minari/own/resolve/main/task/set-v0/{}",
                path.strip_prefix(&folder).unwrap().display()
            )
        };
        let mut served: HashMap<_, _> =
            files(&folder).iter().map(|path| (address(path), std::fs::read(path).unwrap())).collect();
        served.extend(
            (0..12).map(|episode| {
                (address(&folder.join(format!("data/{episode}/metadata.json"))), b"{}".to_vec())
            }),
        );
        let project = project("minari:own/task/set-v0", &Server::start(served, Vec::new(), true).address);
        assert_eq!(fetch(&project, false).expect(0, &[]).metric("dataset", "episodes"), 12.0);
        assert!(project.path("minari/own/task/set-v0/data/metadata.json").exists());
    }
}

#[test]
fn a_minari_dataset_brings_its_environment_with_its_arguments_and_scores() {
    let project = project("minari:own-v0", "http://127.0.0.1:0");
    let mut file = hdf5_pure::FileBuilder::new();
    let mut episode = file.create_group("episode_0");
    for (name, rows, cols) in
        [("observations", 61, 2), ("actions", 60, 1), ("rewards", 60, 1), ("terminations", 60, 1)]
    {
        let values: Vec<f64> =
            (0..rows * cols).map(|i| if name == "terminations" { 0.0 } else { (i as f64).sin() }).collect();
        episode.create_dataset(name).with_f64_data(&values).with_shape(&[rows, cols]);
    }
    file.add_group(episode.finish());
    project.write("minari/own-v0/data/main_data.hdf5", file.finish().unwrap());
    let metadata = serde_json::json!({
        "observation_space": r#"{"type": "Box", "shape": [2], "low": [-Infinity, -Infinity], "high": [Infinity, Infinity]}"#,
        "action_space": r#"{"type": "Box", "shape": [1], "low": [-3.0], "high": [5.0]}"#,
        "env_spec": r#"{"id": "Counter-v0", "entry_point": "own_envs:Counter", "max_episode_steps": 4, "kwargs": {"pay": 5.0}}"#,
        "ref_min_score": 0.0,
        "ref_max_score": 80.0,
    });
    project.write("minari/own-v0/data/metadata.json", metadata.to_string());
    let mut command = project.command(&["run", "p.toml", "--json"]);
    command.env("MINARI_DATASETS_PATH", project.path("minari")).env("PYTHONPATH", repository("tests/python"));
    let run = Run::from(
        command.env("GELATO_PYTHON", &PYTHON.0).env("XDG_CACHE_HOME", project.path("home")).output().unwrap(),
    )
    .expect(0, &[]);
    assert_eq!(["mean_return", "normalized_score"].map(|name| run.metric("eval", name)), [20.0, 25.0]);
}
