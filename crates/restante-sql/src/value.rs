use std::borrow::Cow;

use crate::{Error, Result};

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Null,
    Int(i64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
}

impl Value<'_> {
    pub(crate) fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Null | Self::Int(_) => None,
            Self::Text(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.as_bytes().map_or(8, <[u8]>::len)
    }

    pub(crate) fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Int(number) => Value::Int(number),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
        }
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl From<$number> for Value<'_> {
            fn from(number: $number) -> Self {
                Self::Int(i64::try_from(number).unwrap_or(i64::MAX))
            }
        }

        impl FromValue for $number {
            fn from_value(value: Value<'static>) -> Option<Self> {
                i64::from_value(value)?.try_into().ok()
            }
        }
    )*};
}
numbers!(i32, u32, u64, usize);

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Int(flag.into())
    }
}

/// PostgreSQL's text cannot hold NUL, so on both databases it becomes U+FFFD. Exact text goes in bytes.
impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() })
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Value::from(&text).into_owned()
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl From<Vec<u8>> for Value<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub trait FromValue: Sized {
    fn from_value(value: Value<'static>) -> Option<Self>;
}

impl FromValue for Value<'static> {
    fn from_value(value: Value<'static>) -> Option<Self> {
        Some(value)
    }
}

impl FromValue for i64 {
    fn from_value(value: Value<'static>) -> Option<Self> {
        if let Value::Int(number) = value { Some(number) } else { None }
    }
}

impl FromValue for bool {
    fn from_value(value: Value<'static>) -> Option<Self> {
        Some(i64::from_value(value)? != 0)
    }
}

impl FromValue for String {
    fn from_value(value: Value<'static>) -> Option<Self> {
        if let Value::Text(text) = value { Some(text.into_owned()) } else { None }
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: Value<'static>) -> Option<Self> {
        if let Value::Bytes(bytes) = value { Some(bytes.into_owned()) } else { None }
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value<'static>) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

/// A result's row, read from left to right.
pub struct Row(pub(crate) std::vec::IntoIter<Value<'static>>);

impl Row {
    /// Those that are left.
    pub fn values(&mut self) -> impl Iterator<Item = Value<'static>> {
        self.0.by_ref()
    }

    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        let unexpected = || Error::Failed(format!("a column does not hold a {}", std::any::type_name::<T>()));
        self.0.next().and_then(T::from_value).ok_or_else(unexpected)
    }

    /// The columns that have not been taken.
    pub fn rest(&mut self) -> Self {
        Self(std::mem::take(&mut self.0))
    }
}

pub trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;
}

impl<T: FromValue> FromRow for T {
    fn from_row(row: &mut Row) -> Result<Self> {
        row.take()
    }
}

macro_rules! tuples {
    ($(($($column:ident),*))*) => {$(
        impl<$($column: FromValue),*> FromRow for ($($column,)*) {
            fn from_row(row: &mut Row) -> Result<Self> {
                Ok(($(row.take::<$column>()?,)*))
            }
        }
    )*};
}
tuples!((A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(A, B, C, D, E, F));

/// A column's name and type, for work on many rows at once.
#[derive(Clone, Copy)]
pub enum Column<'a> {
    Int(&'a str),
    /// PostgreSQL's `INTEGER`.
    Small(&'a str),
    Text(&'a str),
    Bytes(&'a str),
}

impl<'a> Column<'a> {
    pub(crate) fn name(self) -> &'a str {
        let (Self::Int(name) | Self::Small(name) | Self::Text(name) | Self::Bytes(name)) = self;
        name
    }
}
