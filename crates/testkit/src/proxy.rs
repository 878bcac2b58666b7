//! A TCP proxy that makes a shared server look down to one client.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::{io, thread};

use crate::process::lock;

/// Forwards a loopback port to a server. While cut, it closes every connection, old or new.
#[derive(Debug)]
pub struct Proxy {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    is_mute: Arc<AtomicBool>,
    /// How often it has frozen its connections.
    freezes: Arc<AtomicU32>,
}

#[derive(Debug)]
enum State {
    /// With the client side of each connection, so that it can be cut.
    Forwarding(Vec<Arc<TcpStream>>),
    /// The port stays bound, or another test could take it before the restore.
    Cut,
    Dropped,
}

impl Proxy {
    /// Starts forwarding a free port to `server`.
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("bind the proxy");
        let address = listener.local_addr().expect("a bound listener has an address");
        let state = Arc::new(Mutex::new(State::Forwarding(Vec::new())));
        let (shared, is_mute) = (Arc::clone(&state), Arc::<AtomicBool>::default());
        let (mute, freezes) = (Arc::clone(&is_mute), Arc::<AtomicU32>::default());
        let frozen = Arc::clone(&freezes);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                match &mut *lock(&shared) {
                    State::Forwarding(clients) => {
                        // Only this list still holds a connection that has ended.
                        clients.retain(|client| Arc::strong_count(client) > 1);
                        clients.extend(forward(client, server, mute.load(Ordering::Relaxed), &frozen).ok());
                    }
                    State::Cut => {}
                    State::Dropped => return,
                }
            }
        });
        Self { address, state, is_mute, freezes }
    }

    /// The address that clients connect to.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Closes the open connections, and each new one until [`restore`](Self::restore).
    pub fn cut(&self) {
        self.close(State::Cut);
    }

    /// Until [`restore`](Self::restore), a new connection reaches the server and gets no answer.
    pub fn mute(&self) {
        self.is_mute.store(true, Ordering::Relaxed);
    }

    /// The open connections stay open, and pass nothing on any more. New ones work.
    pub fn freeze(&self) {
        self.freezes.fetch_add(1, Ordering::Relaxed);
    }

    /// Forwards new connections again.
    pub fn restore(&self) {
        self.is_mute.store(false, Ordering::Relaxed);
        let mut state = lock(&self.state);
        if matches!(*state, State::Cut) {
            *state = State::Forwarding(Vec::new());
        }
    }

    fn close(&self, next: State) {
        if let State::Forwarding(clients) = std::mem::replace(&mut *lock(&self.state), next) {
            for client in clients {
                let _ = client.shutdown(Shutdown::Both);
            }
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.close(State::Dropped);
        // Wakes the accepting thread, which then ends.
        let _ = TcpStream::connect(self.address);
    }
}

fn forward(
    client: TcpStream,
    server: SocketAddr,
    is_mute: bool,
    freezes: &Arc<AtomicU32>,
) -> io::Result<Arc<TcpStream>> {
    let (client, server) = (Arc::new(client), Arc::new(TcpStream::connect(server)?));
    for (from, to) in [(&client, &server), (&server, &client)].into_iter().take(if is_mute { 1 } else { 2 }) {
        to.set_nodelay(true)?;
        let (from, to, freezes) = (Arc::clone(from), Arc::clone(to), Arc::clone(freezes));
        let (before, mut buffer) = (freezes.load(Ordering::Relaxed), vec![0; 1 << 16]);
        thread::spawn(move || {
            while let Ok(length @ 1..) = (&*from).read(&mut buffer) {
                if freezes.load(Ordering::Relaxed) == before && (&*to).write_all(&buffer[..length]).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    }
    Ok(client)
}
