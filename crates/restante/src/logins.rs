//! The sessions that `restante login` has got: a file for each server, which only its owner can read.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use url::Url;

fn path(server: &Url) -> io::Result<PathBuf> {
    let folder = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = folder
        .or_else(|| Some(std::env::home_dir()?.join(".config")))
        .ok_or_else(|| io::Error::other("HOME is not set"))?;
    let name = String::from_iter(url::form_urlencoded::byte_serialize(
        server.as_str().trim_end_matches('/').as_bytes(),
    ));
    Ok(folder.join("restante/logins").join(name))
}

pub(crate) fn session(server: &Url) -> Option<String> {
    fs::read_to_string(path(server).ok()?).ok()
}

pub(crate) fn keep(server: &Url, session: &str) -> io::Result<()> {
    let path = path(server)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    // A temporary file is its owner's alone.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(session.as_bytes())?;
    Ok(file.persist(&path).map(drop)?)
}

pub(crate) fn forget(server: &Url) -> io::Result<()> {
    fs::remove_file(path(server)?)
}
