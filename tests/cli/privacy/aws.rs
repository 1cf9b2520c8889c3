//! AWS's configuration as it is parsed. No client is made, so nothing is sent.

use super::project;
use crate::support::assert_has;
use gelato_cache::AwsConfiguration;

const CONFIG: &str = r"
[default]
region = eu-west-1

[profile work]
services = local
endpoint_url = http://127.0.0.1:1
ca_bundle = C:\new\roots.pem

[services local]
dynamodb =
  endpoint_url = http://127.0.0.1:2
s3 =
  endpoint_url = http://127.0.0.1:3

[profile tables]
services = tables
endpoint_url = http://127.0.0.1:1

[services tables]
s3 =
dynamodb =
  endpoint_url = http://127.0.0.1:2

[profile lost]
services = absent

[profile admin]
role_arn = made-up
source_profile = work

[profile login]
sso_session = ours
";

fn read_from(config: &str, variables: &str) -> Result<AwsConfiguration, String> {
    let credentials = "[work]\r\naws_access_key_id = of-work\r\naws_secret_access_key = made-up\r\n";
    let home = project("", &[(".aws/config", config), (".aws/credentials", credentials)]);
    let variables = variables.split_whitespace().map(|own| own.split_once('=').unwrap());
    AwsConfiguration::read(
        variables.map(|(name, value)| (format!("AWS_{name}"), value.to_owned())),
        &home.path(""),
    )
    .map_err(|error| format!("{error:#}"))
}

fn read(variables: &str) -> AwsConfiguration {
    read_from(CONFIG, variables).unwrap()
}

#[test]
fn the_most_specific_endpoint_wins() {
    for (variables, port) in [
        ("", None),
        ("PROFILE=tables", Some(1)),
        ("PROFILE=work", Some(3)),
        ("PROFILE=work ENDPOINT_URL=", Some(3)),
        ("PROFILE=work ENDPOINT_URL=http://127.0.0.1:4", Some(4)),
        ("PROFILE=work ENDPOINT_URL=http://127.0.0.1:4 ENDPOINT_URL_S3=http://127.0.0.1:5", Some(5)),
        ("PROFILE=work IGNORE_CONFIGURED_ENDPOINT_URLS=true", None),
    ] {
        let expected = port.map(|port| format!("http://127.0.0.1:{port}"));
        assert_eq!(read(variables).endpoint(), expected.as_deref(), "{variables}");
    }
}

#[test]
fn a_variable_wins_over_the_profile() {
    assert_eq!(read("").region(), "eu-west-1");
    assert_eq!(read("DEFAULT_REGION=a").region(), "a");
    assert_eq!(read("DEFAULT_REGION=a REGION=b").region(), "b");
    assert_eq!(read("PROFILE=work").ca_bundle, Some(r"C:\new\roots.pem".into()));
    assert_eq!(read("PROFILE=work CA_BUNDLE=own.pem").ca_bundle, Some("own.pem".into()));
    assert_eq!(read("PROFILE=work").access_key_id(), Some("of-work"));
    assert_eq!(read("PROFILE=admin ACCESS_KEY_ID=own SECRET_ACCESS_KEY=x").access_key_id(), Some("own"));
}

#[test]
fn the_instances_role_never_stands_in_for_what_was_asked_for() {
    assert!(read("").acts_as_the_instance());
    assert!(!read("PROFILE=work EC2_METADATA_DISABLED=true").acts_as_the_instance());
    for (variables, message) in [
        ("EC2_METADATA_DISABLED=True", "`AWS_EC2_METADATA_DISABLED`"),
        ("PROFILE=wrok", "no AWS profile `wrok`"),
        ("PROFILE=local", "no AWS profile `local`"),
        ("PROFILE=lost", "`[services absent]`"),
        ("PROFILE=admin", "`role_arn`"),
        ("PROFILE=login", "`sso_session`"),
        ("WEB_IDENTITY_TOKEN_FILE=token", "without the role"),
    ] {
        assert_has(&read_from(CONFIG, variables).err().unwrap(), &[message]);
    }
    assert_has(&read_from("[default", "").err().unwrap(), &["cannot read", ".aws/config"]);
}

#[test]
fn a_ca_bundle_that_cannot_be_used_is_an_error() {
    let pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let folder = project("", &[("two.pem", &pem.repeat(2)), ("notes.txt", "no certificate")]);
    let count = |name: &str| {
        let variable = ("AWS_CA_BUNDLE".to_owned(), format!("~/{name}"));
        let roots = AwsConfiguration::read([variable], &folder.path("")).unwrap().certificates();
        roots.map(|roots| roots.unwrap().len()).map_err(|error| error.to_string())
    };
    assert_eq!(count("two.pem"), Ok(2));
    assert_has(&count("absent.pem").unwrap_err(), &["cannot read the CA bundle", "absent.pem"]);
    assert_has(&count("notes.txt").unwrap_err(), &["holds no certificate"]);
    assert!(read("").certificates().unwrap().is_none());
}
