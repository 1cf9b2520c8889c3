//! Downloads that resume after a break, and that appear under their name only once whole.

use anyhow::{Result, bail, ensure};
use gelato_base::error::hinted;
use gelato_base::monitor::{Interrupted, Monitor};
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};
use ureq::config::RedirectAuthHeaders;
use ureq::http::StatusCode;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const HUB: &str = "https://huggingface.co";
const PATIENCE: Duration = Duration::from_secs(30);
/// A server that is busy or failing is asked again this many times, after 1, 2, 4… seconds unless it names a wait.
const RETRIES: u32 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(600);

static AGENT: LazyLock<ureq::Agent> = LazyLock::new(|| {
    // `ring` builds in a fraction of the default provider's time, and public data needs no
    // post-quantum secrecy. Installing fails only if it was done already.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // The system's roots hold a company's own, and the bundled ones serve a container that has none.
    let system = rustls_native_certs::load_native_certs().certs;
    let roots = system
        .iter()
        .chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS)
        .map(|root| Certificate::from_der(root).to_owned());
    let config = ureq::Agent::config_builder()
        .tls_config(
            TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots.collect::<Vec<_>>())).build(),
        )
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .http_status_as_error(false)
        .timeout_connect(Some(PATIENCE))
        .timeout_per_read(Some(PATIENCE));
    config.build().new_agent()
});

/// The user's settings for downloads.
#[derive(Clone, Debug, Default)]
pub struct Remote {
    /// Stands in for the publisher's server.
    pub mirror: Option<String>,
    /// Stands in for the checksum that gelato knows.
    pub sha256: Option<String>,
}

/// One file to fetch.
pub(super) struct Download<'a> {
    /// Each is tried if the one before has no such file.
    pub addresses: Vec<String>,
    pub file: &'a Path,
    /// Where a user who fetches the file some other way should put it.
    pub by_hand: &'a Path,
    pub sha256: Option<&'a str>,
}

/// A server's answer that is no file.
#[derive(Debug)]
struct Refusal {
    status: StatusCode,
    /// The wait that it asks for.
    wait: Option<Duration>,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the server answered {}", self.status)?;
        self.wait.iter().try_for_each(|wait| write!(f, ", and asks for a wait of {} s", wait.as_secs()))
    }
}

impl std::error::Error for Refusal {}

fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.status.as_u16())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Hugging Face's hub, or what `HF_ENDPOINT` puts in its place.
pub(super) fn hub() -> String {
    variable("HF_ENDPOINT").as_deref().unwrap_or(HUB).trim_end_matches('/').to_owned()
}

/// `HF_TOKEN`, or else the token that `hf auth login` stored, from where the hub's own library keeps it.
fn hub_token() -> Option<String> {
    let path = |name: &str| {
        let given = PathBuf::from(variable(name)?);
        match given.strip_prefix("~") {
            Ok(rest) => Some(dirs::home_dir()?.join(rest)),
            Err(_) => Some(given),
        }
    };
    let stored = || {
        let refusal = variable("HF_HUB_DISABLE_IMPLICIT_TOKEN").unwrap_or_default().to_uppercase();
        if ["1", "ON", "YES", "TRUE"].contains(&&refusal[..]) {
            return None;
        }
        let cache = || path("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")));
        let home = || path("HF_HOME").or_else(|| Some(cache()?.join("huggingface")));
        fs::read_to_string(path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?).ok()
    };
    let token = variable("HF_TOKEN").or_else(stored)?.trim().to_owned();
    (!token.is_empty()).then_some(token)
}

impl Remote {
    /// A mirror may have the `server`'s `path`, or be a plain copy of a user's folder, which has the file at `plain`.
    pub(super) fn addresses(&self, server: &str, path: &str, plain: &str) -> Vec<String> {
        match self.mirror.clone().or_else(|| variable("GELATO_MIRROR")).filter(|mirror| !mirror.is_empty()) {
            Some(mirror) => {
                [path, plain].map(|path| format!("{}/{path}", mirror.trim_end_matches('/'))).to_vec()
            }
            None => vec![format!("{server}/{path}")],
        }
    }
}

impl Download<'_> {
    pub fn run(self, monitor: &dyn Monitor) -> Result<()> {
        let Self { addresses, file, by_hand, sha256 } = self;
        let mut faults = Vec::new();
        let mut hint = "run again to resume, set `mirror`";
        for url in addresses {
            let Err(error) = fetch(&url, file, sha256, monitor) else { return Ok(()) };
            ensure!(!error.is::<Interrupted>(), Interrupted);
            faults.push(format!("{url}: {error:#}"));
            match status_of(&error) {
                // A bucket answers 403 for a file that it does not have.
                Some(401 | 403) if url.starts_with(&hub()) => {
                    hint = "run `hf auth login`, or set `HF_TOKEN` to a token that may read it"
                }
                Some(403 | 404) => {}
                _ => break,
            }
        }
        let hint = format!("{hint}, or put the file at `{}` yourself", by_hand.display());
        bail!(hinted(format!("cannot download {}", faults.join("; nor ")), hint))
    }
}

fn fetch(url: &str, file: &Path, sha256: Option<&str>, monitor: &dyn Monitor) -> Result<()> {
    if file.exists() {
        return Ok(());
    }
    fs::create_dir_all(file.with_file_name(""))?;
    let partial = file.with_added_extension("part");
    let mut part = File::options().create(true).append(true).open(&partial)?;
    while let Err(fs::TryLockError::WouldBlock) = part.try_lock() {
        monitor.tick(0)?;
        std::thread::sleep(Duration::from_millis(100));
    }
    if file.exists() {
        return Ok(());
    }
    // A break is tried again for as long as each attempt gets further than any before it.
    let mut furthest = part.metadata()?.len();
    while let Err(error) = append_rest(url, &mut part, monitor) {
        let length = part.metadata()?.len();
        if error.is::<Interrupted>() || length <= furthest {
            if length == 0 {
                fs::remove_file(&partial)?;
            }
            return Err(error);
        }
        furthest = length;
        monitor.info(&format!("the download broke off ({error}); resuming from byte {length}"));
    }
    if let Some(expected) = sha256 {
        let found = digest(&partial)?;
        if !found.eq_ignore_ascii_case(expected) {
            fs::remove_file(&partial)?;
            bail!("its SHA-256 is {found}, not {expected}, so it was discarded");
        }
    }
    part.sync_all()?;
    Ok(fs::rename(partial, file)?)
}

type Response = ureq::http::Response<ureq::Body>;

/// Asks for a file from its byte `start`, and again while the server is busy.
fn ask(url: &str, start: u64, monitor: &dyn Monitor) -> Result<Response> {
    // The token is the hub's alone, and never goes to a mirror that a pipeline file names.
    let token = url.starts_with(&format!("{}/", hub())).then(hub_token).flatten();
    let headers = [
        (start > 0).then(|| ("Range", format!("bytes={start}-"))),
        token.map(|token| ("Authorization", format!("Bearer {token}"))),
    ];
    let mut retries = 0;
    loop {
        let request = headers
            .iter()
            .flatten()
            .fold(AGENT.get(url), |request, (name, value)| request.header(*name, value));
        let response = request.call()?;
        let wait = asked_wait(&response).unwrap_or(Duration::from_secs(1 << retries));
        if !matches!(response.status().as_u16(), 408 | 429 | 500..)
            || retries == RETRIES
            || wait > LONGEST_WAIT
        {
            return Ok(response);
        }
        monitor.info(&format!(
            "the server answered {}; asking again in {} s",
            response.status(),
            wait.as_secs()
        ));
        let end = Instant::now() + wait;
        while Instant::now() < end {
            monitor.tick(0)?;
            std::thread::sleep(Duration::from_millis(50));
        }
        retries += 1;
    }
}

fn asked_wait(response: &Response) -> Option<Duration> {
    retry_after(response).or_else(|| until_quota_resets(response))
}

/// `RateLimit` lists quotas as `"resolvers";r=0;t=55`: the requests that remain, and the seconds until there are
/// more. The hub sends it with every answer, so it is a wait only where too many were made.
fn until_quota_resets(response: &Response) -> Option<Duration> {
    let quota = |text: &str| {
        let parameter = |name| text.split(';').find_map(|part| part.trim().strip_prefix(name)?.parse().ok());
        Some((parameter("r=") == Some(0), parameter("t=")?))
    };
    let headers = response.headers().get_all("RateLimit").iter().filter_map(|header| header.to_str().ok());
    let (_, seconds): (bool, u64) = headers.flat_map(|header| header.split(',')).filter_map(quota).max()?;
    (response.status() == StatusCode::TOO_MANY_REQUESTS).then(|| Duration::from_secs(seconds.max(1)))
}

/// The header holds seconds, or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get("Retry-After")?.to_str().ok()?.trim();
    let until = || {
        let moment = SystemTime::from(chrono::DateTime::parse_from_rfc2822(text).ok()?);
        Some(moment.duration_since(SystemTime::now()).unwrap_or_default())
    };
    text.parse().ok().map(Duration::from_secs).or_else(until)
}

fn append_rest(url: &str, part: &mut File, monitor: &dyn Monitor) -> Result<()> {
    let mut have = part.metadata()?.len();
    let response = ask(url, have, monitor)?;
    let range =
        response.headers().get("Content-Range").and_then(|range| range.to_str().ok()).unwrap_or_default();
    match response.status().as_u16() {
        206 => ensure!(
            range.starts_with(&format!("bytes {have}-")),
            "the server sent another range than was asked for"
        ),
        416 if range == format!("bytes */{have}") => return Ok(()),
        416 if have > 0 => {
            return part.set_len(0).map_err(Into::into).and_then(|()| append_rest(url, part, monitor));
        }
        200 => {
            part.set_len(0)?;
            have = 0;
        }
        _ => bail!(Refusal { status: response.status(), wait: asked_wait(&response) }),
    }
    let total = have + response.body().content_length().unwrap_or(0);
    monitor.begin(
        &format!("{} (bytes)", url.rsplit('/').next().unwrap_or(url)),
        have as usize,
        total as usize,
    );
    each_block(response.into_body().into_reader(), |block| {
        part.write_all(block)?;
        monitor.tick(block.len())
    })
}

fn digest(path: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    each_block(File::open(path)?, |block| {
        hasher.update(block);
        Ok(())
    })?;
    Ok(hex::encode(hasher.finalize()))
}

fn each_block(mut reader: impl Read, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(()),
            length => take(&buffer[..length])?,
        }
    }
}
