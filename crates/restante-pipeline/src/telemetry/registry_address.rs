//! Where a registry's table is.

use restante_adapters::table::Database;
use serde::Deserialize;

use crate::telemetry::connection::Address;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum RegistryAddress {
    Sql(Address),
    MySql(Database),
}

impl TryFrom<String> for RegistryAddress {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if ["mysql://", "mariadb://"]
            .iter()
            .any(|scheme| text.trim_start_matches("jdbc:").starts_with(scheme))
        {
            return text.try_into().map(Self::MySql);
        }
        let advice =
            "a database is a file's path, or a postgres:// or mysql:// URL with its password percent-encoded";
        text.try_into().map(Self::Sql).map_err(|_| advice.into())
    }
}
