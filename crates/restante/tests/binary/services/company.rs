//! A company's Kafka, reached with the `client.properties` that its Java services use.

use std::process::Command;

use jiff::Timestamp;
use restante_rdkafka::tokens::msk;
use restante_testkit::{Issuer, Process, SASL_PASSWORD, SASL_USER, SecuredBroker, services};

use crate::support::Desk;
use crate::support::kafka::{Kafka, dead_orders};

const SECURITY: &str = "org.apache.kafka.common.security";

#[test]
fn a_java_file_for_sasl_ssl_is_all_that_serve_needs() {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(1);
    kafka.send(&dlt, dead_orders(&orders, 0..3));
    // Only so that the other tests' topics are left alone.
    desk.write("restante.toml", format!("[collect]\ntopics = '^{dlt}$'"));
    let file = |store: &str, store_password: &str| {
        let text = format!(
            "! From the platform team\nbootstrap.servers: {}\nsecurity.protocol = SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\n\
             sasl.jaas.config={SECURITY}.scram.ScramLoginModule required \\\n    username=\"{SASL_USER}\" \\\n    password=\"{SASL_PASSWORD}\";\n\
             ssl.truststore.location=trust.{store}\nssl.truststore.password={store_password}\n\
             key.serializer=org.apache.kafka.common.serialization.StringSerializer\nmax.poll.records=500\nacks=all\n",
            services().kafka_sasl_ssl
        );
        desk.write("client.properties", text);
    };
    for store in ["pkcs12", "jks"] {
        let authority = services().kafka_ca.display();
        desk.tool(&format!("keytool -importcert -noprompt -file {authority} -storetype {store} -keystore trust.{store} -storepass changeit"));
        file(store, "wrong-secret");
        let (_, refusal) = desk.exits(2, "check -F client.properties");
        assert!(refusal.contains("password is wrong") && !refusal.contains("-secret"), "{refusal}");
        file(store, "changeit");
        desk.run("collect --until-end -F client.properties");
    }
    desk.fails(0, "check -F client.properties", "ignored: key.serializer");
    desk.write("forgetful", desk.text_of("client.properties").replace("sasl.mechanism", "#"));
    desk.fails(1, "collect --until-end -F forgetful", "sasl.mechanism is GSSAPI unless it is set");
    kafka.send(&dlt, dead_orders(&orders, 3..5));
    let server = desk.spawn("serve -F client.properties");
    desk.wait_for_count(&server, "", 5);
    assert!(!server.stderr().contains(SASL_PASSWORD));
}

#[test]
fn oauth_kerberos_and_a_certificate_with_few_rights_each_collect_and_replay() {
    let (secured, desk) = (SecuredBroker::launch(), Desk::sqlite());
    let kafka = Kafka::at(secured.broker.address(), &desk);
    let (orders, dlt) = kafka.orders(1);
    kafka.commit("billing", &orders, 0);
    kafka.commit("billing-retry-100", &kafka.topic("orders-retry-100", 1, &[]), 0);
    kafka.commit("shipping", &kafka.topic("parcels", 1, &[]), 0);
    desk.write("restante.toml", "");
    let start = |file: &str, arguments: &str| {
        let mut command = desk.command(&format!("{arguments} -F {file}"));
        Process::spawn(
            command.env("KRB5_CONFIG", secured.file("krb5.conf")).env("KRB5CCNAME", desk.path("tickets")),
        )
    };
    let run = |code, file: &str, arguments: &str| {
        let process = start(file, arguments);
        assert_eq!(process.wait().code(), Some(code), "{file}: {arguments}");
        process.stdout() + &process.stderr()
    };
    let oauth = format!(
        "bootstrap.servers={}\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url={}/token\n\
         sasl.login.callback.handler.class={SECURITY}.oauthbearer.OAuthBearerLoginCallbackHandler\n\
         sasl.jaas.config={SECURITY}.oauthbearer.OAuthBearerLoginModule required clientId='kafka-client' clientSecret='{}' scope='kafka';",
        secured.oauth,
        secured.issuer.url,
        Issuer::SECRET
    );
    desk.write("oauth", &oauth);
    desk.write("brief", oauth.replace("scope='kafka'", "scope='brief'"));
    desk.write("wrong", oauth.replace(Issuer::SECRET, "wrong-secret"));
    let kerberos = format!(
        "bootstrap.servers={}\nsecurity.protocol=SASL_PLAINTEXT\nsasl.kerberos.service.name=kafka\n\
         sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab=\"{}\" principal=\"restante@SHOP.TEST\";",
        secured.kerberos,
        secured.file("restante.keytab").display()
    );
    desk.write("kerberos", kerberos);
    let [authority, certificate, key] =
        ["ca.pem", "guest.crt", "guest.key"].map(|name| secured.file(name).display().to_string());
    desk.tool(&format!("openssl pkcs12 -export -in {certificate} -inkey {key} -name guest -out guest.p12 -passout pass:changeit"));
    desk.tool(
        "keytool -importkeystore -srckeystore guest.p12 -srcstorepass changeit -srcalias guest -destkeystore guest.jks \
         -deststoretype jks -deststorepass changeit -destkeypass key-secret",
    );
    let trust = format!(
        "bootstrap.servers={}\nsecurity.protocol=SSL\nssl.truststore.type=PEM\nssl.truststore.location={authority}\nssl.keystore.password=changeit",
        secured.mutual_tls
    );
    desk.write("p12", format!("{trust}\nssl.keystore.location=guest.p12"));
    desk.write("jks", format!("{trust}\nssl.keystore.location=guest.jks\nssl.key.password=key-secret"));

    let refused = start("wrong", "collect --until-end");
    for (offset, file) in (0..).zip(["oauth", "kerberos", "p12", "jks"]) {
        kafka.send(&dlt, dead_orders(&orders, offset..offset + 1));
        run(0, file, "collect --until-end");
        run(
            0,
            file,
            &format!("replay offset:{offset} --yes --as-stored --canary 0 --accept other-groups,stale"),
        );
        assert_eq!(kafka.size(&orders), offset.cast_signed() + 1, "{file}");
    }
    let refusal = (refused.wait().code(), refused.stderr());
    assert!(
        refusal.0 == Some(1) && refusal.1.contains("invalid_client") && !refusal.1.contains("wrong-secret"),
        "{refusal:?}"
    );

    let checked = run(0, "oauth", "check");
    assert!(checked.contains("shipping on") && !checked.contains("billing"), "{checked}");
    desk.write(
        "restante.toml",
        format!(
            "[pipeline.copy]\nsource = 'kafka:{orders}'\nto = 'kafka:{}'\nexactly_once = true",
            kafka.name("parcels")
        ),
    );
    let checked = run(1, "jks", "check");
    for rule in ["DESCRIBE on the group *", "WRITE and DESCRIBE on the transactional id"] {
        assert!(checked.contains(rule), "{checked}");
    }

    // The broker ends a connection with its token.
    desk.write("restante.toml", "");
    let (before, collector) = (secured.issuer.granted(), start("brief", "collect"));
    collector.wait_for("a third token", || (secured.issuer.granted() >= before + 3).then_some(()));
    kafka.send(&dlt, dead_orders(&orders, 4..5));
    desk.wait_for_count(&collector, "", 5);
}

#[test]
fn the_token_for_msk_is_the_one_that_aws_signs() {
    let decoded = |token: &str| {
        let url =
            base64::Engine::decode(&base64::engine::general_purpose::URL_SAFE_NO_PAD, token.trim()).unwrap();
        let url = url::Url::parse(str::from_utf8(&url).unwrap()).unwrap();
        let pairs = url.query_pairs().into_owned().filter(|(name, _)| name != "User-Agent");
        (url[..url::Position::AfterPath].to_owned(), std::collections::BTreeMap::from_iter(pairs))
    };
    for token in [None, Some("a+b/c=")] {
        let keys = msk::AwsCredential {
            key_id: "AKIDEXAMPLE".into(),
            secret_key: "se/cr+et".into(),
            token: token.map(String::from),
        };
        let mut python = Command::new(std::env::var("TEST_CONFLUENT_PYTHON").unwrap());
        python.args(["-c", "from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as p; print(p.generate_auth_token('eu-west-1')[0])"]);
        python
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .envs(token.map(|token| ("AWS_SESSION_TOKEN", token)));
        let output = python
            .env("AWS_ACCESS_KEY_ID", &keys.key_id)
            .env("AWS_SECRET_ACCESS_KEY", &keys.secret_key)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let theirs = decoded(str::from_utf8(&output.stdout).unwrap());
        let then: Timestamp = theirs.1["X-Amz-Date"].parse().unwrap();
        assert_eq!(decoded(&msk::sign(&keys, "eu-west-1", then).unwrap()), theirs);
    }
}
