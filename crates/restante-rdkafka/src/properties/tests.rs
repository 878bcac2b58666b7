use super::ClientFile;

#[track_caller]
fn gives(text: &str, expected: &[(&str, &str)]) -> ClientFile {
    let file = ClientFile::parse(text).unwrap_or_else(|reason| panic!("{reason}"));
    assert_eq!(Vec::from_iter(file.properties.iter().map(|(key, value)| (&key[..], &value[..]))), expected);
    file
}

#[test]
fn javas_syntax_is_read_and_keys_that_mean_nothing_here_are_listed() {
    let text = r#"! Made by the platform team
bootstrap.servers : kafka\:9092
security.protocol   SASL_SSL
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
    username='J\u00fcrg' \
    password="a\\"b\\\\c; d";
ssl.endpoint.identification.algorithm=
ssl.enabled.protocols=TLSv1.2,TLSv1.3
ssl.protocol=TLS
key.serializer=org.apache.kafka.common.serialization.StringSerializer
partition.assignment.strategy=org.apache.kafka.clients.consumer.CooperativeStickyAssignor
schema.registry.url=https://a.test,https://b.test
basic.auth.credentials.source=USER_INFO
basic.auth.user.info=key:se:cret
"#;
    let expected = [
        ("bootstrap.servers", "kafka:9092"),
        ("sasl.password", r#"a"b\c; d"#),
        ("sasl.username", "Jürg"),
        ("security.protocol", "SASL_SSL"),
        ("ssl.endpoint.identification.algorithm", "none"),
    ];
    for text in [text.into(), text.replace('\n', "\r\n")] {
        let file = gives(&text, &expected);
        assert_eq!(file.passed_over, ["key.serializer", "partition.assignment.strategy", "ssl.protocol"]);
        let registry = file.registry.unwrap();
        assert_eq!(
            (registry.url.as_str(), registry.basic),
            ("https://a.test", Some(("key".into(), "se:cret".into())))
        );
    }
}

#[test]
fn kcats_files_keep_their_backslashes() {
    let text = "# kcat\n  sasl.password = a\\tb\\\nbootstrap.servers=kafka\\:9092\ntopic.acks=all\n";
    let file = gives(
        text,
        &[("bootstrap.servers", "kafka:9092"), ("sasl.password", r"a\tb\"), ("topic.acks", "all")],
    );
    let settings = crate::Settings { brokers: String::new(), properties: file.properties };
    assert_eq!(settings.client(&[], &[]).get("acks"), Some("all"));
    let forced = settings.client(&[], &[("acks", "1")]);
    assert_eq!((forced.get("acks"), forced.get("topic.acks")), (Some("1"), None));
}

#[test]
fn each_login_module_becomes_librdkafkas_properties() {
    let jaas = |rest: &str| format!("sasl.jaas.config=a.b.{rest};\n");
    let oauth = jaas(
        "OAuthBearerLoginModule required clientId='c' clientSecret='s' extension_logicalCluster='lkc' extension_pool='p'",
    );
    let expected = [
        ("sasl.oauthbearer.client.id", "c"),
        ("sasl.oauthbearer.client.secret", "s"),
        ("sasl.oauthbearer.extensions", "logicalCluster=lkc,pool=p"),
        ("sasl.oauthbearer.method", "oidc"),
        ("sasl.oauthbearer.token.endpoint.url", "https://a.test/token"),
    ];
    gives(
        &format!(
            "{oauth}sasl.oauthbearer.token.endpoint.url=https://a.test/token\nsasl.login.callback.handler.class=a.OAuthBearerLoginCallbackHandler"
        ),
        &expected,
    );
    let msk = format!(
        "{}sasl.mechanism=AWS_MSK_IAM\nsasl.client.callback.handler.class=a.IAMClientCallbackHandler",
        jaas("IAMLoginModule required")
    );
    gives(&msk, &[("sasl.mechanism", "OAUTHBEARER"), ("sasl.oauthbearer.method", "aws_msk_iam")]);
    let kerberos = jaas(
        "Krb5LoginModule required useKeyTab=true storeKey=true keyTab=\"/etc/a.keytab\" principal=\"a@SHOP\"",
    );
    gives(&kerberos, &[("sasl.kerberos.keytab", "/etc/a.keytab"), ("sasl.kerberos.principal", "a@SHOP")]);
}

#[test]
fn a_key_about_security_that_cannot_be_honoured_is_an_error_that_repeats_no_value() {
    for (text, named) in [
        ("ssl.engine.factory.class=hunter2", "ssl.engine.factory.class"),
        ("ssl.truststore.locaton=hunter2", "ssl.truststore.locaton"),
        ("ssl.enabled.protocols=TLSv1.3", "TLSv1.2"),
        ("sasl.login.callback.handler.class=com.shop.hunter2", "sasl.login.callback.handler.class"),
        ("sasl.jaas.config=a.IAMLoginModule required awsRoleArn='hunter2';", "awsRoleArn"),
        ("sasl.jaas.config=a.PlainLoginModule required password='hunter2", "sasl.jaas.config"),
        ("sasl.jaas.config=a.Krb5LoginModule required principal='$(hunter2)';", "a shell"),
        ("bearer.auth.credentials.source=OAUTHBEARER", "bearer.auth"),
        (
            "ssl.truststore.certificates=-----BEGIN CERTIFICATE----- hunter2 -----END CERTIFICATE-----",
            "ssl.truststore",
        ),
        ("acks=all\nhunter2", "line 2"),
    ] {
        let error = ClientFile::parse(text).err().unwrap_or_default();
        assert!(error.contains(named) && !error.contains("hunter2"), "{text}: {error}");
    }
}

#[test]
fn the_manuals_recipes_are_read() {
    let page = include_str!("../../../../docs/kafka.md");
    let recipes = page.split("```properties\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let read =
        recipes.map(|recipe| ClientFile::parse(recipe).map(|file| file.properties["sasl.mechanism"].clone()));
    let expected = ["PLAIN", "OAUTHBEARER", "PLAIN", "SCRAM-SHA-256", "cannot read /etc/cluster/ca.crt"];
    let read = Vec::from_iter(
        read.map(|read| read.unwrap_or_else(|reason| reason.split(':').next().unwrap().into())),
    );
    assert_eq!(read, expected);
}
