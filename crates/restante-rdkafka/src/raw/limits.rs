//! Changing a limit of a consumer that is running, for which librdkafka has no call.

use std::ffi::{CStr, CString};

use rdkafka::client::Client;
use rdkafka::{ClientContext, bindings as sys};

/// `name` is a property that holds a number, which librdkafka reads anew for each fetch.
pub(crate) fn set_limit(client: &Client<impl ClientContext>, name: &CStr, limit: usize) {
    let (Ok(value), mut error) = (CString::new(limit.to_string()), [0; 128]) else { return };
    // SAFETY: the client is alive, and its configuration is a field of it on the heap. Setting a number stores one aligned
    // `int` there and allocates nothing, so a broker's thread reads the old limit or the new.
    unsafe {
        let configuration = sys::rd_kafka_conf(client.native_ptr()).cast_mut();
        sys::rd_kafka_conf_set(configuration, name.as_ptr(), value.as_ptr(), error.as_mut_ptr(), error.len());
    }
}
