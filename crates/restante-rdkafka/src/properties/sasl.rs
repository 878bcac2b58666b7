//! Java's login modules and callback handlers, as librdkafka's properties.

use super::jaas::Jaas;
use super::{Reading, tls, unhonoured};

const JAAS: &str = "sasl.jaas.config";
/// The handlers whose work is done here, without their packages.
const HANDLERS: [&str; 4] = [
    "OAuthBearerLoginCallbackHandler",
    "JaasClientOauthLoginCallbackHandler",
    "IAMClientCallbackHandler",
    "IAMOAuthBearerLoginCallbackHandler",
];
/// Kafka's own options, and Strimzi's.
const OAUTH: [(&str, &str); 8] = [
    ("clientId", "client.id"),
    ("clientSecret", "client.secret"),
    ("scope", "scope"),
    ("oauth.client.id", "client.id"),
    ("oauth.client.secret", "client.secret"),
    ("oauth.scope", "scope"),
    ("oauth.audience", "audience"),
    ("oauth.token.endpoint.uri", "token.endpoint.url"),
];
const HARMLESS: [&str; 8] = [
    "debug",
    "awsDebugCreds",
    "awsMaxRetries",
    "storeKey",
    "doNotPrompt",
    "refreshKrb5Config",
    "renewTGT",
    "renewTicket",
];

pub(super) fn take(reading: &mut Reading) -> Result<(), String> {
    let mut handlers = Vec::new();
    for key in ["sasl.login.callback.handler.class", "sasl.client.callback.handler.class"] {
        let Some(class) = reading.take(key) else { continue };
        let known = HANDLERS.into_iter().find(|handler| class.rsplit('.').next() == Some(handler));
        handlers.push(known.ok_or_else(|| unhonoured(key, "it names a class of Java's"))?);
    }
    reading.left.retain(|key, class| {
        key != "sasl.oauthbearer.jwt.retriever.class" || !class.ends_with(".ClientCredentialsJwtRetriever")
    });
    let is_msk = handlers.iter().any(|handler| handler.starts_with("IAM"));
    if let Some(text) = reading.take(JAAS) {
        let Jaas { module, options } =
            Jaas::parse(&text).ok_or(format!("{JAAS} is not one `MODULE required NAME=\"VALUE\" …;`"))?;
        // Its options are read like keys, and then the keys go on.
        let keys = std::mem::replace(&mut reading.left, options);
        match module.as_str() {
            "PlainLoginModule" | "ScramLoginModule" => {
                rename(reading, "sasl.", &[("username", "username"), ("password", "password")])
            }
            "OAuthBearerLoginModule" | "IAMLoginModule" if is_msk || module == "IAMLoginModule" => {
                msk(reading)
            }
            "OAuthBearerLoginModule" => oauth(reading)?,
            "Krb5LoginModule" => kerberos(reading)?,
            _ => return Err(unhonoured(JAAS, &format!("{module} is a class of Java's"))),
        }
        let options = std::mem::replace(&mut reading.left, keys);
        if let Some(option) = options.keys().find(|option| !HARMLESS.contains(&option.as_str())) {
            return Err(unhonoured(&format!("{option} in {JAAS}"), "no such setting exists here"));
        }
    } else if !handlers.is_empty() {
        reading.set("sasl.oauthbearer.method", if is_msk { "aws_msk_iam" } else { "oidc" });
    }
    Ok(())
}

fn rename(reading: &mut Reading, prefix: &str, names: &[(&str, &str)]) {
    for (option, name) in names {
        reading.take(option).into_iter().for_each(|value| reading.set(&format!("{prefix}{name}"), value));
    }
}

/// MSK takes the same signature by OAUTHBEARER, on the same port.
fn msk(reading: &mut Reading) {
    reading.set("sasl.mechanism", "OAUTHBEARER");
    reading.set("sasl.oauthbearer.method", "aws_msk_iam");
}

fn oauth(reading: &mut Reading) -> Result<(), String> {
    reading.set("sasl.oauthbearer.method", "oidc");
    rename(reading, "sasl.oauthbearer.", &OAUTH);
    let extensions = reading.left.extract_if(.., |option, _| option.starts_with("extension_"));
    let extensions = Vec::from_iter(
        extensions.map(|(option, value)| format!("{}={value}", option.trim_start_matches("extension_"))),
    );
    if !extensions.is_empty() {
        reading.set("sasl.oauthbearer.extensions", extensions.join(","));
    }
    for prefix in ["", "oauth."] {
        tls::trusted(reading, prefix)?.into_iter().for_each(|pem| reading.set("https.ca.pem", pem));
    }
    Ok(())
}

fn kerberos(reading: &mut Reading) -> Result<(), String> {
    let uses_keytab = reading.take("useKeyTab").is_some_and(|uses| uses.eq_ignore_ascii_case("true"));
    reading.take("useTicketCache");
    // librdkafka puts both into a shell's command.
    let is_plain = |option: &str, more: &str| {
        reading.left.get(option).is_none_or(|text| {
            text.chars().all(|c| c.is_alphanumeric() || "._-/@:+".contains(c) || more.contains(c))
        })
    };
    if !is_plain("principal", "") || !is_plain("keyTab", " ") {
        return Err(unhonoured(JAAS, "its principal or keyTab has a character that a shell would read"));
    }
    rename(
        reading,
        "sasl.kerberos.",
        &[("principal", "principal"), ("keyTab", "keytab"), ("serviceName", "service.name")],
    );
    if !uses_keytab {
        reading.set("sasl.kerberos.min.time.before.relogin", "0");
    }
    Ok(())
}
