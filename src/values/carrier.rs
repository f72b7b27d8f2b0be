//! What carries a share on its scheduler.

use super::Name;

/// An account, or a QOS on an account that is the parent share's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Carrier {
    pub account: Name,
    pub qos: Option<Name>,
}

impl Carrier {
    /// As the database's `carrier` columns have it.
    pub fn key(&self) -> String {
        self.qos.as_ref().map_or_else(|| self.account.to_string(), |qos| Self::qos_key(qos))
    }

    /// No name holds a space, so this is never an account's.
    pub fn qos_key(qos: &str) -> String {
        format!("qos {qos}")
    }
}
