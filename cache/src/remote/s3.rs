//! A client of S3, and the answers of S3 that `object_store` does not act on.

use super::AwsConfiguration;
use anyhow::Result;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use reqwest::StatusCode;
use reqwest::header::IF_NONE_MATCH;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// A server that is busy is asked for as long as patience lasts, and one that takes no connection this many times.
const CONNECTION_ATTEMPTS: usize = 3;

/// What a server's refusals have taught.
#[derive(Debug, Default)]
pub struct Learned {
    /// The bucket's region, where that is not the configured one.
    pub region: OnceLock<String>,
    /// Whether it does not implement `If-None-Match`.
    pub lacks_conditions: AtomicBool,
}

pub fn open(bucket: &str, patience: Duration, learned: &Arc<Learned>) -> Result<AmazonS3> {
    // `ring` builds in a fraction of the default provider's time. Installing fails only if it was done already.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let configuration = AwsConfiguration::of_this_process()?;
    // `object_store` limits a whole request, however large its file. Silence is limited instead.
    let mut client = ClientOptions::new()
        .with_timeout_disabled()
        .with_allow_http(configuration.endpoint().is_some_and(|endpoint| endpoint.starts_with("http://")));
    if let Some(roots) = configuration.certificates()? {
        client = client.with_no_system_certificates(true);
        client = roots.into_iter().fold(client, ClientOptions::with_root_certificate);
    }
    let mut builder = AmazonS3Builder::new().with_client_options(client);
    for (&key, value) in &configuration.options {
        builder = builder.with_config(key, value);
    }
    // The last attempt ends before patience does, so that its answer is what the user is told.
    let backoff = BackoffConfig {
        init_backoff: (patience / 50).clamp(Duration::from_millis(1), Duration::from_millis(100)),
        max_backoff: (patience / 10).clamp(Duration::from_millis(5), Duration::from_secs(5)),
        base: 2.0,
    };
    let retry = RetryConfig { backoff, max_retries: 1000, retry_timeout: patience.mul_f64(0.8) };
    let region = learned.region.get().map_or(configuration.region(), String::as_str).to_owned();
    let builder = builder.with_bucket_name(bucket).with_region(&region).with_retry(retry);
    Ok(builder.with_http_connector(Connector { region, learned: learned.clone() }).build()?)
}

#[derive(Clone, Debug)]
struct Connector {
    region: String,
    learned: Arc<Learned>,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Service {
            client,
            connector: self.clone(),
            failed_connections: AtomicUsize::new(0),
        }))
    }
}

/// It sees each answer first. `object_store` tries again after an error of the kind `Request`, and not of `Unknown`.
#[derive(Debug)]
struct Service {
    client: HttpClient,
    connector: Connector,
    failed_connections: AtomicUsize,
}

#[async_trait::async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let Connector { region, learned } = &self.connector;
        let is_conditional = request.headers().contains_key(IF_NONE_MATCH);
        let response = self.client.execute(request).await.map_err(|error| {
            let is_down = error.kind() == HttpErrorKind::Connect
                && self.failed_connections.fetch_add(1, Relaxed) + 1 >= CONNECTION_ATTEMPTS;
            if !is_down {
                return error;
            }
            let cause = anyhow::Error::from(error).root_cause().to_string();
            HttpError::new_boxed(HttpErrorKind::Unknown, format!("cannot connect: {cause}").into())
        })?;
        self.failed_connections.store(0, Relaxed);

        let status = response.status();
        let refuse = |kind, why: &str| Err(HttpError::new_boxed(kind, format!("{status}: {why}").into()));
        // It becomes part of a host's name.
        let is_a_name =
            |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let named = response
            .headers()
            .get("x-amz-bucket-region")
            .and_then(|name| name.to_str().ok())
            .filter(is_a_name);
        match (status, named) {
            (StatusCode::CONFLICT, _) if is_conditional => {
                refuse(HttpErrorKind::Request, "another write is under way")
            }
            (StatusCode::NOT_IMPLEMENTED, _) => {
                learned.lacks_conditions.fetch_or(is_conditional, Relaxed);
                refuse(HttpErrorKind::Unknown, "the server does not take this request")
            }
            (_, Some(named)) if named != region && matches!(status.as_u16(), 301 | 302 | 307 | 400 | 403) => {
                learned.region.get_or_init(|| named.to_owned());
                refuse(HttpErrorKind::Unknown, &format!("the bucket is in the region `{named}`"))
            }
            _ => Ok(response),
        }
    }
}
