//! Making a client, and keeping it supplied with OAUTHBEARER tokens.

use std::ops::Deref;

use rdkafka::admin::AdminClient;
use rdkafka::client::{Client, DefaultClientContext};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::producer::{BaseProducer, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, ClientContext};

use crate::raw::producer::{Producer as RawProducer, Throttle};
use crate::{Error, ErrorKind, Result, Settings};

/// Properties that are about how a token is got. This crate does that, since librdkafka would need libcurl.
const ABOUT_TOKENS: [&str; 2] = ["sasl.oauthbearer.", "https."];

/// A client of any kind.
pub(crate) trait Native {
    type Context: ClientContext;

    #[cfg_attr(not(feature = "oauth"), expect(dead_code, reason = "only tokens need it"))]
    fn native(&self) -> &Client<Self::Context>;
}

pub(crate) struct Connected<C> {
    /// First, so that it is dropped while the client lives.
    #[cfg(feature = "oauth")]
    _tokens: Option<crate::tokens::Subscription>,
    client: C,
}

impl<C> Deref for Connected<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.client
    }
}

pub(crate) fn connect<C: Native, E: Into<Error>>(
    settings: &Settings,
    mut config: ClientConfig,
    create: impl FnOnce(&ClientConfig) -> Result<C, E>,
) -> Result<Connected<C>> {
    let needs_tokens = settings.property("sasl.oauthbearer.method").is_some_and(|method| method != "default");
    if needs_tokens && cfg!(not(feature = "oauth")) {
        return Err(Error::new(ErrorKind::Settings, "sasl.oauthbearer.method needs the feature `oauth`"));
    }
    for name in settings
        .properties
        .keys()
        .filter(|name| needs_tokens && ABOUT_TOKENS.iter().any(|start| name.starts_with(start)))
    {
        config.remove(name);
    }
    #[cfg(feature = "oauth")]
    let source = needs_tokens.then(|| crate::tokens::Source::of(settings)).transpose()?;
    let client = create(&config).map_err(Into::into)?;
    Ok(Connected {
        #[cfg(feature = "oauth")]
        _tokens: source.map(|source| source.subscribe(client.native())),
        client,
    })
}

impl<C: ConsumerContext> Native for BaseConsumer<C> {
    type Context = C;

    fn native(&self) -> &Client<C> {
        self.client()
    }
}

impl Native for BaseProducer {
    type Context = DefaultProducerContext;

    fn native(&self) -> &Client<Self::Context> {
        self.client()
    }
}

impl Native for AdminClient<DefaultClientContext> {
    type Context = DefaultClientContext;

    fn native(&self) -> &Client<Self::Context> {
        self.inner()
    }
}

impl Native for RawProducer {
    type Context = Throttle;

    fn native(&self) -> &Client<Throttle> {
        self.client()
    }
}
