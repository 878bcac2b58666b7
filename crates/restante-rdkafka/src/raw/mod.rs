//! Safe wrappers around the librdkafka calls that rdkafka lacks or wraps with a panic.

pub(crate) mod admin;
pub(crate) mod event;
pub(crate) mod group;
pub(crate) mod limits;
pub(crate) mod message;
pub(crate) mod producer;
#[cfg(feature = "oauth")]
pub(crate) mod token;

use std::ffi::{CStr, CString, c_char};
use std::ptr::NonNull;

use crate::{Error, ErrorKind, Result};

/// A librdkafka object that is destroyed on drop.
struct Owned<T> {
    ptr: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T),
}

impl<T> Owned<T> {
    /// # Safety
    /// `ptr` is null, or an object that nobody else destroys and that `destroy` is made for.
    unsafe fn new(ptr: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Option<Self> {
        NonNull::new(ptr).map(|ptr| Self { ptr, destroy })
    }

    fn ptr(&self) -> *mut T {
        self.ptr.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: by the contract of `new`.
        unsafe { (self.destroy)(self.ptr()) }
    }
}

/// # Safety
/// `ptr` is null or a C string.
unsafe fn text(ptr: *const c_char) -> String {
    if ptr.is_null() {
        return String::new();
    }
    // SAFETY: by this function's contract.
    unsafe { CStr::from_ptr(ptr) }.to_string_lossy().into_owned()
}

/// # Safety
/// `ptr` is null, or points at `len` values that outlive `'a`.
unsafe fn slice<'a, T>(ptr: *const T, len: usize) -> Option<&'a [T]> {
    // SAFETY: by this function's contract.
    (!ptr.is_null()).then(|| unsafe { std::slice::from_raw_parts(ptr, len) })
}

fn c_string(name: &str) -> Result<CString> {
    CString::new(name)
        .map_err(|_| Error::new(ErrorKind::Missing, format!("{name:?} is not a name that Kafka allows")))
}
