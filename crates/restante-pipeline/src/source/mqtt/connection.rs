//! One connection to a broker.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::BytesMut;
use rumqttc::{ConnAck, Connect, ConnectReturnCode, Packet};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_native_tls::{TlsConnector, native_tls};

use super::decoder::{Decoder, Incoming};
use crate::source::CHUNK;
use crate::subscription::Broker;

/// The broker gives up on a client that has been silent for one and a half times this.
pub(super) const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// For connecting, and for each write.
const PATIENCE: Duration = Duration::from_secs(10);
const FAREWELL: Duration = Duration::from_secs(2);

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Socket for S {}

pub(super) struct Connection {
    socket: Box<dyn Socket>,
    buffer: BytesMut,
    decoder: Decoder,
    /// Whether the broker had kept a session for this client.
    pub(super) is_resumed: bool,
}

impl Connection {
    pub(super) async fn open(
        broker: &Broker,
        tls: Option<native_tls::TlsConnector>,
        hello: Connect,
        max_payload: usize,
    ) -> Result<Self> {
        let opening = async {
            let tcp = TcpStream::connect(broker.to_string()).await?;
            tcp.set_nodelay(true)?;
            let socket: Box<dyn Socket> = match tls {
                Some(tls) => {
                    let secured =
                        TlsConnector::from(tls).connect(broker.host.trim_matches(['[', ']']), tcp).await;
                    // Not as its source, which says the same again.
                    Box::new(secured.map_err(|error| anyhow::anyhow!("TLS failed: {error}"))?)
                }
                None => Box::new(tcp),
            };
            let decoder = Decoder::new(max_payload);
            let mut connection = Self { socket, buffer: BytesMut::new(), decoder, is_resumed: false };
            connection.send([Packet::Connect(hello)]).await?;
            let advice = if broker.uses_tls { "" } else { " (a port for TLS needs mqtts://)" };
            let answer = connection.answer().await.with_context(|| format!("no answer in MQTT{advice}"))?;
            match answer.code {
                ConnectReturnCode::Success => Ok(Self { is_resumed: answer.session_present, ..connection }),
                ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized => {
                    bail!("it refuses the login")
                }
                ConnectReturnCode::BadClientId => {
                    bail!("it refuses the client id; mqtt.client_id gives another")
                }
                ConnectReturnCode::RefusedProtocolVersion => bail!("it does not speak MQTT 3.1.1"),
                ConnectReturnCode::ServiceUnavailable => bail!("it is unavailable"),
            }
        };
        timeout(PATIENCE, opening).await.ok().with_context(|| format!("no answer within {PATIENCE:?}"))?
    }

    async fn answer(&mut self) -> Result<ConnAck> {
        loop {
            match self.next()? {
                Some(Incoming::Other(Packet::ConnAck(answer))) => return Ok(answer),
                Some(_) => bail!("it sent something else"),
                None => self.read().await?,
            }
        }
    }

    /// Waits for more bytes. Cancelling it loses none.
    pub(super) async fn read(&mut self) -> Result<()> {
        if self.buffer.capacity() - self.buffer.len() < CHUNK / 16 {
            self.buffer.reserve(CHUNK);
        }
        ensure!(self.socket.read_buf(&mut self.buffer).await? > 0, "the broker closed the connection");
        Ok(())
    }

    /// The next packet among the bytes that have been read.
    pub(super) fn next(&mut self) -> Result<Option<Incoming>> {
        self.decoder.next(&mut self.buffer).context("it sent a packet that is not MQTT")
    }

    pub(super) async fn send(&mut self, packets: impl IntoIterator<Item = Packet>) -> Result<()> {
        let mut bytes = BytesMut::new();
        for packet in packets {
            packet.write(&mut bytes, usize::MAX)?;
        }
        let writing = async {
            self.socket.write_all(&bytes).await?;
            self.socket.flush().await
        };
        Ok(timeout(PATIENCE, writing).await.context("the broker takes no more bytes")??)
    }

    /// Reads until the broker hangs up. Closing with unread bytes would reset the connection, and could cost the
    /// last acknowledgements.
    pub(super) async fn close(mut self) {
        let parting = async {
            if self.send([Packet::Disconnect]).await.is_ok() {
                while self.read().await.is_ok() {
                    self.buffer.clear();
                }
            }
        };
        timeout(FAREWELL, parting).await.unwrap_or_default();
    }
}
