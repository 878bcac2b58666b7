//! Amazon MSK's IAM token: a request for `kafka-cluster:Connect`, presigned by Signature Version 4.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
pub use object_store::aws::AwsCredential;
use object_store::aws::{AmazonS3Builder, AwsCredentialProvider};
use object_store::client::{HttpClient, HttpConnector};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sha::sha256;
use percent_encoding::utf8_percent_encode;
use restante_core::http;

use super::Token;
use super::client_credentials::RESERVED;
use crate::Settings;

const SERVICE: &str = "kafka-cluster";
const LIFE: Duration = Duration::from_mins(15);
/// The keys of a role can have as little as 5 minutes left.
const USED_FOR: Duration = Duration::from_mins(4);

pub(super) struct Signer {
    region: String,
    credentials: AwsCredentialProvider,
}

impl Signer {
    /// The keys are those of the environment, a web identity, the container's role or the instance's, in that order.
    pub(super) fn new(settings: &Settings) -> Result<Self, String> {
        let named = settings
            .property("sasl.oauthbearer.aws.region")
            .or_else(|| region_of(&settings.brokers))
            .map(String::from);
        let region = named.or_else(|| {
            ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(|name| std::env::var(name).ok())
        });
        let region =
            region.ok_or("the brokers' names contain no AWS region; set sasl.oauthbearer.aws.region")?;
        if std::env::var_os("AWS_PROFILE").is_some() && std::env::var_os("AWS_ACCESS_KEY_ID").is_none() {
            return Err("AWS_PROFILE is not read; run eval \"$(aws configure export-credentials --format env)\" first".into());
        }
        // Only its chain of credentials is used.
        let store = AmazonS3Builder::from_env()
            .with_region(&region)
            .with_bucket_name(SERVICE)
            .with_http_connector(Connector)
            .build();
        Ok(Self { region, credentials: store.map_err(|error| error.to_string())?.credentials().clone() })
    }

    pub(super) async fn token(&self) -> Result<Token, String> {
        let keys = self
            .credentials
            .get_credential()
            .await
            .map_err(|error| format!("there are no AWS credentials: {error}"))?;
        let now = Timestamp::now();
        Ok(Token {
            value: sign(&keys, &self.region, now).map_err(|error| error.to_string())?,
            expires: now + USED_FOR,
        })
    }
}

#[derive(Debug)]
struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, _: &object_store::ClientOptions) -> object_store::Result<HttpClient> {
        let client = http::client(None, Some(Duration::from_secs(5))).pool_max_idle_per_host(0).build();
        client
            .map(HttpClient::new)
            .map_err(|error| object_store::Error::Generic { store: "AWS", source: error.into() })
    }
}

/// `b-1.shop.c2.kafka.eu-west-1.amazonaws.com:9098`, or the same with `kafka-serverless`.
fn region_of(brokers: &str) -> Option<&str> {
    brokers.split_once(".amazonaws.com")?.0.rsplit('.').next().filter(|region| region.contains('-'))
}

pub fn sign(keys: &AwsCredential, region: &str, now: Timestamp) -> Result<String, ErrorStack> {
    let hex = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
    let mac = |key: Vec<u8>, text: &str| {
        openssl::sign::Signer::new(MessageDigest::sha256(), &*PKey::hmac(&key)?)?
            .sign_oneshot_to_vec(text.as_bytes())
    };
    let (host, time) = (format!("kafka.{region}.amazonaws.com"), now.strftime("%Y%m%dT%H%M%SZ").to_string());
    let scope = format!("{}/{region}/{SERVICE}/aws4_request", now.strftime("%Y%m%d"));
    // By name, as the signature has them.
    let parameters = [
        ("Action", Some(format!("{SERVICE}:Connect"))),
        ("X-Amz-Algorithm", Some("AWS4-HMAC-SHA256".into())),
        ("X-Amz-Credential", Some(format!("{}/{scope}", keys.key_id))),
        ("X-Amz-Date", Some(time.clone())),
        ("X-Amz-Expires", Some(LIFE.as_secs().to_string())),
        ("X-Amz-Security-Token", keys.token.clone()),
        ("X-Amz-SignedHeaders", Some("host".into())),
    ];
    let pairs = parameters
        .into_iter()
        .filter_map(|(name, value)| Some(format!("{name}={}", utf8_percent_encode(&value?, RESERVED))));
    let query = Vec::from_iter(pairs).join("&");
    let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{}", hex(&sha256(b"")));
    let key = scope.split('/').try_fold(format!("AWS4{}", keys.secret_key).into_bytes(), mac)?;
    let signature =
        hex(&mac(key, &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex(&sha256(request.as_bytes()))))?);
    let agent = concat!("restante%2F", env!("CARGO_PKG_VERSION"));
    Ok(URL_SAFE_NO_PAD
        .encode(format!("https://{host}/?{query}&X-Amz-Signature={signature}&User-Agent={agent}")))
}

#[test]
fn a_brokers_name_tells_its_region() {
    let serverless = "boot-a.c1.kafka-serverless.cn-north-1.amazonaws.com.cn:9098";
    assert_eq!(
        ["b-1.shop.c2.kafka.eu-west-1.amazonaws.com:9098,b-2", serverless, "kafka:9098"].map(region_of),
        [Some("eu-west-1"), Some("cn-north-1"), None]
    );
}
