//! Giving a client its OAUTHBEARER token from another thread. rdkafka would ask for one only inside its own poll.

use std::ffi::CString;

use rdkafka::client::Client;
use rdkafka::{ClientContext, bindings as sys};

/// It must not be used once its client has been dropped. `Connected` sees to that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Handle(*mut sys::rd_kafka_t);

// SAFETY: librdkafka's calls on a client are safe from any thread.
unsafe impl Send for Handle {}
// SAFETY: the same.
unsafe impl Sync for Handle {}

impl Handle {
    pub(crate) fn of(client: &Client<impl ClientContext>) -> Self {
        Self(client.native_ptr())
    }

    /// `extensions` are names and values in turn.
    pub(crate) fn set_token(self, value: &str, expires_ms: i64, extensions: &[String]) {
        let texts: Result<Vec<_>, _> =
            [value].into_iter().chain(extensions.iter().map(String::as_str)).map(CString::new).collect();
        let Ok([value, extensions @ ..]) = texts.as_deref() else { return self.fail("it holds a NUL") };
        let (mut extensions, mut error) =
            (Vec::from_iter(extensions.iter().map(|text| text.as_ptr())), [0; 256]);
        // SAFETY: the client is alive, and copies the strings. The error's buffer has the length that is given.
        unsafe {
            let code = sys::rd_kafka_oauthbearer_set_token(
                self.0,
                value.as_ptr(),
                expires_ms,
                c"restante".as_ptr(),
                extensions.as_mut_ptr(),
                extensions.len(),
                error.as_mut_ptr(),
                error.len(),
            );
            if code != sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR {
                sys::rd_kafka_oauthbearer_set_token_failure(self.0, error.as_ptr());
            }
        }
    }

    /// The client reports it as an error of authentication.
    pub(crate) fn fail(self, reason: &str) {
        let reason = CString::new(reason.replace('\0', "")).unwrap_or_default();
        // SAFETY: the client is alive, and copies the string.
        unsafe { sys::rd_kafka_oauthbearer_set_token_failure(self.0, reason.as_ptr()) };
    }
}
