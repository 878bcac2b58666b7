//! JKS: entries of certificates and of keys, and then a digest of them with the store's password.

use openssl::pkey::{PKey, Private};
use openssl::sha::sha1;
use openssl::x509::X509;

pub(super) const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const DIGEST: usize = 20;
const KEY_ENTRY: usize = 1;

#[derive(Default)]
pub(super) struct Store {
    pub(super) key: Option<PKey<Private>>,
    /// A key's own comes first.
    pub(super) certificates: Vec<X509>,
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// Bytes that follow their length.
    fn sized(&mut self, width: usize) -> Option<&'a [u8]> {
        self.number(width).and_then(|length| self.take(length))
    }

    fn certificate(&mut self) -> Option<X509> {
        self.sized(2)?;
        X509::from_der(self.sized(4)?).ok()
    }

    /// The content of the next element of DER.
    fn element(&mut self) -> Option<Self> {
        self.take(1)?;
        match self.number(1)? {
            length @ ..0x80 => self.take(length),
            width => self.sized((width - 0x80).min(4)),
        }
        .map(Self)
    }
}

#[derive(Default)]
struct Entries<'a> {
    trusted: Vec<X509>,
    /// Each as it is encrypted, with its chain.
    keys: Vec<(&'a [u8], Vec<X509>)>,
}

/// With a key's password it gives the key and its chain, and otherwise what is trusted. Like Java, it reads certificates
/// with no password at all.
pub(super) fn read(
    bytes: &[u8],
    password: Option<&str>,
    key_password: Option<&str>,
) -> Result<Store, &'static str> {
    let damaged = "it is a damaged JKS file";
    let (content, digest) = bytes.split_last_chunk::<DIGEST>().ok_or(damaged)?;
    if password.is_some_and(|password| {
        sha1(&[&utf16(password), &b"Mighty Aphrodite"[..], content].concat()) != *digest
    }) {
        return Err("its password is wrong, or it is damaged");
    }
    let Entries { mut trusted, mut keys } = entries(Input(content)).ok_or(damaged)?;
    match (key_password, keys.pop()) {
        (Some(_), Some(_)) if !keys.is_empty() => Err("it has several keys, and only one can be used"),
        (Some(password), Some((key, certificates))) => Ok(Store {
            key: Some(decrypt(key, &utf16(password)).ok_or("its key's password is wrong")?),
            certificates,
        }),
        (_, last) => {
            trusted.extend(keys.into_iter().chain(last).filter_map(|(_, chain)| chain.into_iter().next()));
            Ok(Store { key: None, certificates: trusted })
        }
    }
}

fn entries(mut input: Input<'_>) -> Option<Entries<'_>> {
    let mut entries = Entries::default();
    // The magic, and the version.
    input.take(8)?;
    for _ in 0..input.number(4)? {
        let (kind, _alias, _time) = (input.number(4)?, input.sized(2)?, input.take(8)?);
        if kind == KEY_ENTRY {
            entries.keys.push((
                input.sized(4)?,
                (0..input.number(4)?).map(|_| input.certificate()).collect::<Option<_>>()?,
            ));
        } else {
            entries.trusted.push(input.certificate()?);
        }
    }
    Some(entries)
}

/// A salt, the key under a stream of digests that begins with that salt, and a digest of the plain key.
fn decrypt(encrypted: &[u8], password: &[u8]) -> Option<PKey<Private>> {
    let mut parts = Input(encrypted).element()?;
    let (_algorithm, data) = (parts.element()?, parts.element()?.0);
    let (salt, rest) = data.split_first_chunk::<DIGEST>()?;
    let (hidden, check) = rest.split_last_chunk::<DIGEST>()?;
    let stream = std::iter::successors(Some(*salt), |before| Some(sha1(&[password, before].concat())))
        .skip(1)
        .flatten();
    let key = Vec::from_iter(hidden.iter().zip(stream).map(|(byte, mask)| byte ^ mask));
    (sha1(&[password, &key].concat()) == *check).then(|| PKey::private_key_from_pkcs8(&key).ok())?
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}
