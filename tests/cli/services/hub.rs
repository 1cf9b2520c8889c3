//! The Hugging Face hub's token file and rate limits, against a server on this machine.

use crate::downloads::{Server, project};
use crate::support::{Project, Run, assert_has};
use std::collections::HashMap;

/// Asks a stand-in for the hub for a dataset that it lacks, with a home folder of the project's own.
fn ask_hub(project: &Project, hub: &Server, variables: &[(&str, &str)]) -> Run {
    let mut command = project.command(&["run", "p.toml"]);
    command.env_clear().env("HOME", project.path("home")).env("HF_ENDPOINT", &hub.address);
    Run::from(command.envs(variables.iter().copied()).output().unwrap()).expect(1, &[])
}

#[cfg(unix)]
#[test]
fn the_token_that_a_login_stored_goes_to_the_hub_alone() {
    let [hub, other] = [(); 2].map(|()| Server::start(HashMap::new(), Vec::new(), true));
    let (direct, mirrored) = (project("minari:own/set-v0", ""), project("minari:own/set-v0", &other.address));
    for folder in ["home/.cache/huggingface", "xdg/huggingface", "home/hf", "own"] {
        [&direct, &mirrored]
            .iter()
            .for_each(|own| own.write(&format!("{folder}/token"), format!("{folder}\n")));
    }
    let sent = |variables: &[(&str, &str)]| {
        ask_hub(&direct, &hub, variables);
        hub.tokens.lock().unwrap().pop().map(|header| header.split_once("Bearer ").unwrap().1.to_owned())
    };
    let mut variables = Vec::new();
    for (variable, token) in [
        (("HF_TOKEN", ""), "home/.cache/huggingface"),
        (("XDG_CACHE_HOME", "xdg"), "xdg/huggingface"),
        (("HF_HOME", "~/hf"), "home/hf"),
        (("HF_TOKEN_PATH", "own/token"), "own"),
        (("HF_TOKEN", "given"), "given"),
    ] {
        variables.push(variable);
        assert_eq!(sent(&variables).unwrap(), token);
    }
    assert_eq!(sent(&[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "true")]), None);

    ask_hub(&mirrored, &hub, &[]);
    let redirect = format!("302 Found\r\nLocation: {}/file", other.address.replace("127.0.0.1", "localhost"));
    hub.refusals.lock().unwrap().push(redirect.leak());
    assert!(sent(&[]).is_some());
    assert_eq!((other.asked().len(), other.tokens.lock().unwrap().len()), (3, 0));
}

#[test]
fn the_hubs_rate_limit_gives_the_wait() {
    let (hub, project) = (Server::start(HashMap::new(), Vec::new(), true), project("minari:own/set-v0", ""));
    hub.refusals.lock().unwrap().extend([
        "429 Too Many Requests\r\nRateLimit: \"resolvers\";r=0;t=3000",
        "429 Too Many Requests\r\nRateLimit: \"api\";r=7;t=200, \"resolvers\";r=0;t=3",
        "503 Service Unavailable\r\nRateLimit: \"resolvers\";r=99;t=250",
    ]);
    let start = std::time::Instant::now();
    let waits = ["Unavailable; asking again in 1 s", "Requests; asking again in 3 s", "a wait of 3000 s"];
    assert_has(&ask_hub(&project, &hub, &[]).stderr, &waits);
    assert!(start.elapsed().as_secs() >= 4);
}
