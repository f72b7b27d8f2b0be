//! Who runs a step: Berth, or a person.

use sqlx::PgExecutor;

use crate::app::Cluster;
use crate::config::Apply;
use crate::error::Result;
use crate::scheduler::Step;

#[derive(Clone, Copy)]
pub struct Hands {
    pub paused: bool,
    pub manual: bool,
    pub full_rights: bool,
    pub keeps_accounts: bool,
}

impl Hands {
    pub async fn load(db: impl PgExecutor<'_>, cluster: &Cluster) -> Result<Self> {
        let row = sqlx::query!("SELECT paused, full_rights FROM clusters WHERE name = $1", cluster.name())
            .fetch_one(db)
            .await?;
        let (manual, keeps_accounts) = (cluster.settings.apply == Apply::Manual, cluster.abilities().keeps_accounts);
        Ok(Self { paused: row.paused, manual, full_rights: row.full_rights, keeps_accounts })
    }

    pub fn are_berths(&self, step: &Step) -> bool {
        !self.manual
            && (self.full_rights || !step.needs_full_rights())
            && (self.keeps_accounts || !step.changes_membership())
    }
}
