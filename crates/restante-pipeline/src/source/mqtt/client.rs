//! Who a pipeline is to its broker.

use std::path::Path;

use anyhow::{Context, Result};
use rumqttc::{Connect, Login};
use tokio_native_tls::native_tls::{self, Certificate, Identity};

use super::connection::{Connection, KEEP_ALIVE};
use crate::subscription::{Broker, MqttSettings};

#[derive(Clone)]
pub(crate) struct Client {
    pub(super) broker: Broker,
    pub(super) filters: Vec<String>,
    pub(super) id: String,
    pub(super) max_payload: usize,
    login: Option<Login>,
    tls: Option<native_tls::TlsConnector>,
}

impl Client {
    /// `None` for a pipeline that does not read MQTT.
    pub(crate) fn new(pipeline: &str, settings: &crate::Settings) -> Result<Option<Self>, String> {
        let Some(broker) = settings.subscriptions().next().map(|first| first.broker.clone()) else {
            return Ok(None);
        };
        if settings.subscriptions().any(|other| other.broker != broker) {
            return Err("a pipeline's MQTT sources must be alike up to their filters".into());
        }
        let mqtt = &settings.mqtt;
        let id = mqtt.client_id.clone().unwrap_or_else(|| format!("restante-{pipeline}"));
        let login = Login::new(
            mqtt.username.as_ref().unwrap_or(&broker.username),
            mqtt.password.as_ref().unwrap_or(&broker.password),
        );
        if id.is_empty() || [&id, &login.username, &login.password].iter().any(|text| text.len() > 60_000) {
            return Err(
                "mqtt.client_id must not be empty, and it and the login have at most 60,000 bytes".into()
            );
        }
        if login.username.is_empty() && !login.password.is_empty() {
            return Err("an MQTT password needs a username".into());
        }
        if !broker.uses_tls && [&mqtt.ca, &mqtt.certificate, &mqtt.key].iter().any(|file| file.is_some()) {
            return Err("mqtt.ca, certificate and key are for a source that begins with mqtts://".into());
        }
        let tls = broker.uses_tls.then(|| mqtt.connector()).transpose();
        Ok(Some(Self {
            filters: settings.subscriptions().map(|one| one.filter.clone()).collect(),
            id,
            max_payload: settings.max_record().try_into().unwrap_or(usize::MAX),
            login: Some(login).filter(|login| !login.username.is_empty()),
            tls: tls.map_err(|error| format!("{error:#}"))?,
            broker,
        }))
    }

    /// Takes up the pipeline's session.
    pub(super) async fn connect(&self) -> Result<Connection> {
        self.connect_as(self.id.clone(), false).await
    }

    /// Whether the broker takes the login. Another id is used, since the broker would drop a pipeline that is running.
    pub(crate) async fn probe(&self) -> Result<()> {
        self.connect_as(format!("{}-check", self.id), true).await?.close().await;
        Ok(())
    }

    async fn connect_as(&self, id: String, clean_session: bool) -> Result<Connection> {
        let keep_alive = KEEP_ALIVE.as_secs().try_into()?;
        let hello = Connect { keep_alive, clean_session, login: self.login.clone(), ..Connect::new(id) };
        let opened = Connection::open(&self.broker, self.tls.clone(), hello, self.max_payload).await;
        opened.with_context(|| format!("cannot connect to MQTT at {}", self.broker))
    }
}

impl MqttSettings {
    fn connector(&self) -> Result<native_tls::TlsConnector> {
        let read =
            |path: &Path| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let mut builder = native_tls::TlsConnector::builder();
        if let Some(path) = &self.ca {
            let roots = Certificate::stack_from_pem(&read(path)?).ok().filter(|roots| !roots.is_empty());
            builder.disable_built_in_roots(true);
            for root in roots.with_context(|| format!("{} holds no PEM certificate", path.display()))? {
                builder.add_root_certificate(root);
            }
        }
        match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => {
                let identity = Identity::from_pkcs8(&read(certificate)?, &read(key)?);
                builder
                    .identity(identity.context("mqtt.certificate must be PEM, and mqtt.key PEM in PKCS #8")?);
            }
            (None, None) => {}
            _ => anyhow::bail!("mqtt.certificate and mqtt.key go together"),
        }
        Ok(builder.build()?)
    }
}
