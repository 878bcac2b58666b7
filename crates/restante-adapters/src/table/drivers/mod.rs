//! The databases that can have a table of letters.

#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(feature = "mysql")]
mod mysql;
mod postgres;

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use super::connection::Driver;
use crate::Result;

/// A `postgres://`, `mysql://` or `mongodb://` URL. It never prints the password.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Database(Server);

#[derive(Clone)]
enum Server {
    #[cfg(feature = "mysql")]
    MySql(Arc<mysql::Address>),
    Other(Arc<dyn Driver>),
}

impl TryFrom<String> for Database {
    type Error = String;

    /// No error repeats the text, which has a password.
    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim_start_matches("jdbc:");
        match text.split_once("://").map(|(scheme, _)| scheme) {
            Some("postgres" | "postgresql") => text.parse().map(|server| Self::of(postgres::Address(server))),
            #[cfg(feature = "mysql")]
            Some("mysql" | "mariadb") => text.parse().map(|address| Self(Server::MySql(Arc::new(address)))),
            #[cfg(not(feature = "mysql"))]
            Some("mysql" | "mariadb") => {
                Err("this Restante was built without the Cargo feature `mysql`".into())
            }
            #[cfg(feature = "mongodb")]
            Some("mongodb" | "mongodb+srv") => text.parse::<mongodb::Address>().map(Self::of),
            #[cfg(not(feature = "mongodb"))]
            Some("mongodb" | "mongodb+srv") => {
                Err("this Restante was built without the Cargo feature `mongodb`".into())
            }
            _ => Err("a database is a postgres://, mysql:// or mongodb:// URL".into()),
        }
    }
}

impl Database {
    pub(super) fn of(driver: impl Driver + 'static) -> Self {
        Self(Server::Other(Arc::new(driver)))
    }

    pub(super) fn driver(&self) -> &dyn Driver {
        match &self.0 {
            #[cfg(feature = "mysql")]
            Server::MySql(address) => &**address,
            Server::Other(driver) => &**driver,
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.driver().address())
    }
}

/// Finds rows of a MySQL table by their first column.
pub struct Lookup(Box<Find>);

type Find = dyn Fn(&[&str], &[&str]) -> Result<Vec<Vec<Option<String>>>> + Send + Sync;

impl Lookup {
    /// It connects when that is needed.
    pub fn new(database: &Database, table: &str) -> Result<Self, String> {
        match &database.0 {
            #[cfg(feature = "mysql")]
            Server::MySql(address) => {
                let lookup = mysql::Lookup::new(Arc::clone(address), table);
                Ok(Self(Box::new(move |columns, values| lookup.find(columns, values))))
            }
            Server::Other(driver) => Err(format!("{table} at {} is not in MySQL", driver.address())),
        }
    }

    /// As text, the rows that have one of the values, as the server compares them. With none, it tests the columns.
    pub fn find<const N: usize>(
        &self,
        columns: [&str; N],
        values: &[&str],
    ) -> Result<Vec<[Option<String>; N]>> {
        Ok(self.0(&columns, values)?.into_iter().filter_map(|row| row.try_into().ok()).collect())
    }
}
