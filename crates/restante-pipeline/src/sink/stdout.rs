use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use restante_adapters::Fault;
use tokio::sync::Notify;

use super::blocking;

#[derive(Default)]
pub(crate) struct Stdout {
    closed: Arc<Notify>,
}

impl Stdout {
    pub(super) async fn write(&self, lines: Vec<u8>) -> Result<(), Fault> {
        let closed = Arc::clone(&self.closed);
        blocking("standard output", move || {
            let mut stdout = io::stdout().lock();
            let lines = if stdout.is_terminal() { for_terminal(&lines).into_bytes() } else { lines };
            let written = stdout.write_all(&lines).and_then(|()| stdout.flush());
            if written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
                closed.notify_one();
            }
            written
        })
        .await
    }

    pub(super) async fn closed(&self) {
        self.closed.notified().await;
    }
}

/// Spells out control characters, as JSON does.
fn for_terminal(lines: &[u8]) -> String {
    let mut text = String::with_capacity(lines.len());
    for c in String::from_utf8_lossy(lines).chars() {
        match c {
            _ if c.is_control() && !matches!(c, '\n' | '\t') => text += &format!("\\u{:04x}", u32::from(c)),
            _ => text.push(c),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_terminal_gets_no_escape_sequence() {
        assert_eq!(super::for_terminal("\x1b[2J\u{9b}订\n".as_bytes()), "\\u001b[2J\\u009b订\n");
    }
}
