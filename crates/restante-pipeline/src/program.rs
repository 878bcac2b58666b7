use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

/// Fails for a mistyped command, which would otherwise look like an outage.
pub(crate) fn find_program(name: &str) -> Result<(), String> {
    let folders: Vec<_> = match std::env::var_os("PATH") {
        _ if name.contains('/') => vec![PathBuf::new()],
        Some(path) => std::env::split_paths(&path).collect(),
        None => return Ok(()),
    };
    let mut files = folders.iter().filter_map(|folder| folder.join(name).metadata().ok());
    match files.any(|file| file.is_file() && file.permissions().mode() & 0o111 != 0) {
        true => Ok(()),
        false => Err(format!("the program `{name}` is missing or not executable")),
    }
}
