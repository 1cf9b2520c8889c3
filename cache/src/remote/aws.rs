//! AWS's configuration, from the environment and from `~/.aws`, in the order that Amazon's own tools read them.
//!
//! What cannot be followed is an error. Leaving it out would send requests to another server, or under another name.

use anyhow::{Context, Result, bail, ensure};
use ini::{Ini, ParseOption, Properties};
use object_store::Certificate;
use object_store::aws::AmazonS3ConfigKey as Key;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

/// The settings by which a profile gets its keys from a service or a program that gelato does not call.
const DELEGATING: [&str; 5] =
    ["role_arn", "sso_session", "sso_start_url", "credential_process", "login_session"];

/// How to reach S3. Reading it sends nothing.
#[derive(Clone)]
pub struct AwsConfiguration {
    pub(super) options: HashMap<Key, String>,
    /// The certificates to trust, in place of the system's.
    pub ca_bundle: Option<PathBuf>,
}

/// Each variable that is set and not empty.
type Variables = BTreeMap<String, String>;

struct Profile {
    name: String,
    /// The credentials file, and then the config file.
    files: [Ini; 2],
}

impl Profile {
    fn read(variables: &Variables, home: &Path) -> Result<Self> {
        let read = |variable: &str, name: &str| {
            let path =
                variables.get(variable).map_or(home.join(".aws").join(name), |path| from_home(path, home));
            let verbatim =
                ParseOption { enabled_escape: false, enabled_quote: false, ..ParseOption::default() };
            match Ini::load_from_file_opt(&path, verbatim) {
                Err(ini::Error::Io(error)) if error.kind() == std::io::ErrorKind::NotFound => Ok(Ini::new()),
                Err(error) => bail!("cannot read `{}`: {error}", path.display()),
                Ok(file) => Ok(file),
            }
        };
        let named = variables.get("AWS_PROFILE").or(variables.get("AWS_DEFAULT_PROFILE"));
        let profile = Self {
            name: named.map_or("default", String::as_str).to_owned(),
            files: [read("AWS_SHARED_CREDENTIALS_FILE", "credentials")?, read("AWS_CONFIG_FILE", "config")?],
        };
        ensure!(
            named.is_none() || profile.sections("profile", &profile.name).next().is_some(),
            "there is no AWS profile `{}`",
            profile.name
        );
        Ok(profile)
    }

    /// Those that begin with `[KIND NAME]`, or for a profile with `[NAME]`.
    fn sections<'a>(&'a self, kind: &'a str, name: &'a str) -> impl Iterator<Item = &'a Properties> {
        let is_wanted = move |header: &str| match header.trim().split_once(char::is_whitespace) {
            Some((first, rest)) if first == kind => rest.trim().trim_matches(['"', '\'']) == name,
            _ => kind == "profile" && header.trim() == name,
        };
        let all = self.files.iter().flat_map(Ini::iter);
        all.filter_map(move |(header, section)| header.is_some_and(is_wanted).then_some(section))
    }

    fn get(&self, setting: &str) -> Option<&str> {
        let mut values = self.sections("profile", &self.name).filter_map(|section| section.get(setting));
        values.find(|value| !value.is_empty())
    }

    /// A service's endpoint in the `services` section that the profile names, or else the profile's own.
    fn endpoint(&self, service: &str) -> Result<Option<&str>> {
        if let Some(name) = self.get("services") {
            let section = self.sections("services", name).next().with_context(|| {
                format!("the AWS profile `{}` names `[services {name}]`, which is not there", self.name)
            })?;
            // A service's name has no value, and its settings follow it.
            let own = section.iter().skip_while(|(key, _)| *key != service).skip(1);
            let mut own = own.take_while(|(_, value)| !value.is_empty());
            if let Some((_, endpoint)) = own.find(|(key, _)| *key == "endpoint_url") {
                return Ok(Some(endpoint));
            }
        }
        Ok(self.get("endpoint_url"))
    }
}

fn from_home(path: &str, home: &Path) -> PathBuf {
    path.strip_prefix("~/").map_or_else(|| path.into(), |rest| home.join(rest))
}

fn is_true(value: Option<&str>) -> bool {
    value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

impl AwsConfiguration {
    pub(super) fn of_this_process() -> Result<Self> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Self::read(std::env::vars_os().filter_map(text), &std::env::home_dir().unwrap_or_default())
    }

    pub fn read(variables: impl IntoIterator<Item = (String, String)>, home: &Path) -> Result<Self> {
        let is_set = |(name, value): &(String, String)| name.starts_with("AWS_") && !value.is_empty();
        let variables: Variables = variables.into_iter().filter(is_set).collect();
        let profile = Profile::read(&variables, home)?;
        let variable = |name: &str| variables.get(name).map(String::as_str);
        let either = |name: &str| variable(&format!("AWS_{}", name.to_uppercase())).or(profile.get(name));

        let option =
            |(name, value): (&String, &String)| Some((name.to_lowercase().parse().ok()?, value.clone()));
        let mut own = Self {
            options: variables.iter().filter_map(option).collect(),
            ca_bundle: either("ca_bundle").map(|path| from_home(path, home)),
        };
        let general = own.options.remove(&Key::Endpoint);
        for (key, service) in [(Key::S3Endpoint, "s3"), (Key::StsEndpoint, "sts")] {
            own.or_else(key, general.as_deref().or(profile.endpoint(service)?));
            if is_true(either("ignore_configured_endpoint_urls")) {
                own.options.remove(&key);
            }
        }
        own.or_else(Key::Region, variable("AWS_DEFAULT_REGION").or(profile.get("region")));
        own.or_else(Key::MetadataEndpoint, either("ec2_metadata_service_endpoint"));
        if !own.has(Key::AccessKeyId) && !own.has(Key::WebIdentityTokenFile) {
            own.take_credentials(&profile)?;
        }
        if own.acts_as_the_instance() {
            ensure!(
                !is_true(variable("AWS_EC2_METADATA_DISABLED")),
                "there are no AWS credentials, and `AWS_EC2_METADATA_DISABLED` forbids asking the instance for its own"
            );
            // `object_store` would take the instance's role in place of one that is half described.
            for half in ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI"] {
                ensure!(
                    variable(half).is_none(),
                    "`{half}` is set without the role or the token file that goes with it"
                );
            }
        }
        Ok(own)
    }

    fn take_credentials(&mut self, profile: &Profile) -> Result<()> {
        let mut wanted = [
            (Key::AccessKeyId, "aws_access_key_id"),
            (Key::SecretAccessKey, "aws_secret_access_key"),
            (Key::Token, "aws_session_token"),
        ];
        if profile.get("web_identity_token_file").and(profile.get("role_arn")).is_some() {
            wanted = [
                (Key::WebIdentityTokenFile, "web_identity_token_file"),
                (Key::RoleArn, "role_arn"),
                (Key::RoleSessionName, "role_session_name"),
            ];
        } else if let Some(setting) = DELEGATING.into_iter().find(|setting| profile.get(setting).is_some()) {
            // Keys that a helper has written beside such a setting serve, but those of a role only lead to it.
            ensure!(
                setting != "role_arn" && profile.get("aws_access_key_id").is_some(),
                "the AWS profile `{}` gets its keys through `{setting}`, which gelato does not follow; \
                 `aws configure export-credentials --format env` prints them",
                profile.name
            );
        }
        wanted.into_iter().for_each(|(key, name)| self.or_else(key, profile.get(name)));
        Ok(())
    }

    fn or_else(&mut self, key: Key, value: Option<&str>) {
        if let Some(value) = value {
            self.options.entry(key).or_insert_with(|| value.to_owned());
        }
    }

    fn has(&self, key: Key) -> bool {
        self.options.contains_key(&key)
    }

    fn get(&self, key: Key) -> Option<&str> {
        self.options.get(&key).map(String::as_str)
    }

    /// `None` stands for Amazon's.
    pub fn endpoint(&self) -> Option<&str> {
        self.get(Key::S3Endpoint)
    }

    /// Those in the CA bundle, if one is named.
    pub fn certificates(&self) -> Result<Option<Vec<Certificate>>> {
        let Some(path) = &self.ca_bundle else { return Ok(None) };
        let read = || anyhow::Ok(Certificate::from_pem_bundle(&std::fs::read(path)?)?);
        let roots = read().with_context(|| format!("cannot read the CA bundle `{}`", path.display()))?;
        ensure!(!roots.is_empty(), "the CA bundle `{}` holds no certificate in PEM", path.display());
        Ok(Some(roots))
    }

    pub fn region(&self) -> &str {
        self.get(Key::Region).unwrap_or("us-east-1")
    }

    pub fn access_key_id(&self) -> Option<&str> {
        self.get(Key::AccessKeyId)
    }

    /// Whether credentials would come from the metadata service of EC2, for want of any others.
    pub fn acts_as_the_instance(&self) -> bool {
        let others: [&[Key]; 5] = [
            &[Key::AccessKeyId],
            &[Key::SecretAccessKey],
            &[Key::WebIdentityTokenFile, Key::RoleArn],
            &[Key::ContainerCredentialsRelativeUri],
            &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
        ];
        !is_true(self.get(Key::SkipSignature))
            && !others.iter().any(|keys| keys.iter().all(|&key| self.has(key)))
    }
}
