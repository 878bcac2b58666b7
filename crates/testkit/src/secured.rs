//! A Kafka broker as a company runs it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::broker::free_addresses;
use crate::{Issuer, PrivateBroker, Process};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/lib");
const SECURITY: &str = "org.apache.kafka.common.security";

/// It takes OAuth's client `kafka-client` and Kerberos's `restante`, which may do anything, and the certificate `CN=guest`,
/// which may only use topics.
#[derive(Debug)]
pub struct SecuredBroker {
    /// Its PLAINTEXT listener allows anything.
    pub broker: PrivateBroker,
    pub issuer: Issuer,
    _kdc: Process,
    folder: TempDir,
    /// `host:port` for SASL_PLAINTEXT with OAUTHBEARER. A connection ends with its token.
    pub oauth: String,
    /// The same with GSSAPI.
    pub kerberos: String,
    /// For SSL with a client certificate.
    pub mutual_tls: String,
}

impl SecuredBroker {
    pub fn launch() -> Self {
        let (folder, issuer) =
            (TempDir::with_prefix("restante-secured-").expect("create a folder"), Issuer::launch(&[]));
        let ([oauth, kerberos], [mutual_tls, kdc]) = (free_addresses(), free_addresses());
        let (at, kerberos) = (folder.path().display(), kerberos.replace("127.0.0.1", "localhost"));
        let realm = format!(
            "[libdefaults]\ndefault_realm = SHOP.TEST\ndns_lookup_kdc = false\ndns_lookup_realm = false\nrdns = false\n\
             dns_canonicalize_hostname = false\nqualify_shortname = \"\"\n[logging]\nkdc = STDERR\n\
             [realms]\nSHOP.TEST = {{\nkdc = {kdc}\nkdc_listen = {kdc}\nkdc_tcp_listen = {kdc}\n\
             database_name = {at}/principals\nkey_stash_file = {at}/stash\n}}\n"
        );
        fs::write(folder.path().join("krb5.conf"), realm).expect("write krb5.conf");
        let script = r#"set -e; source "$0/common.sh"; source "$0/kafka.sh"; make_certificates .
            openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=guest -CA ca.pem -CAkey ca.key -keyout guest.key -out guest.crt
            export KRB5_CONFIG=$PWD/krb5.conf KRB5_KDC_PROFILE=$PWD/krb5.conf PATH=$PATH:/usr/sbin
            kdb5_util create -s -P master
            for name in kafka/localhost restante; do kadmin.local addprinc -randkey $name; kadmin.local ktadd -k ${name%/*}.keytab $name; done
            exec krb5kdc -n"#;
        let kdc = Process::spawn(Command::new("bash").args(["-c", script, SCRIPTS]).current_dir(&folder));
        kdc.wait_for_output("commencing operation");
        let keys = format!("{}/jwks", issuer.url);
        let properties = format!(
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,OAUTH:SASL_PLAINTEXT,KERBEROS:SASL_PLAINTEXT,TLS:SSL
            allow.everyone.if.no.acl.found=false
            super.users=User:ANONYMOUS;User:kafka-client;User:restante
            listener.name.oauth.sasl.enabled.mechanisms=OAUTHBEARER
            listener.name.oauth.oauthbearer.connections.max.reauth.ms=60000
            listener.name.oauth.oauthbearer.sasl.jaas.config={SECURITY}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"broker\";
            listener.name.oauth.oauthbearer.sasl.server.callback.handler.class={SECURITY}.oauthbearer.OAuthBearerValidatorCallbackHandler
            sasl.oauthbearer.jwks.endpoint.url={keys}
            sasl.oauthbearer.expected.audience=kafka
            sasl.oauthbearer.expected.issuer={}
            sasl.oauthbearer.clock.skew.seconds=0
            listener.name.kerberos.sasl.enabled.mechanisms=GSSAPI
            listener.name.kerberos.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required \
                useKeyTab=true storeKey=true keyTab=\"{at}/kafka.keytab\" principal=\"kafka/localhost@SHOP.TEST\";
            sasl.kerberos.service.name=kafka
            ssl.client.auth=required
            ssl.keystore.type=PEM
            ssl.keystore.location={at}/broker.pem
            ssl.truststore.type=PEM
            ssl.truststore.location={at}/ca.pem",
            issuer.url
        );
        let options = vec![
            format!("-Djava.security.krb5.conf={at}/krb5.conf"),
            format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys}"),
        ];
        let broker = PrivateBroker::launch_with(
            &format!(",OAUTH://{oauth},KERBEROS://{kerberos},TLS://{mutual_tls}"),
            &properties,
            options,
        );
        broker.change_access("open", "*");
        Self { broker, issuer, _kdc: kdc, folder, oauth, kerberos, mutual_tls }
    }

    /// `krb5.conf`, `restante.keytab`, `ca.pem`, `guest.crt` or `guest.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}
