//! Fair-share weights for a scheduler that reads them from a file which Berth may not write.

use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};

/// The file's name and content. It lists the shares that have a weight.
pub async fn weights_file(app: &App, actor: &Actor, cluster: &str) -> Result<(String, Vec<u8>)> {
    actor.require_reads_all()?;
    let scheduler = &app.find_cluster(cluster)?.scheduler;
    let shares = sqlx::query!(
        r#"SELECT id, account, fair_share AS "weight!" FROM shares WHERE cluster = $1 AND fair_share IS NOT NULL ORDER BY account"#,
        cluster
    );
    let weights: Vec<_> =
        shares.fetch_all(&app.db).await?.into_iter().map(|row| (row.id, row.account, row.weight as u64)).collect();
    let (name, text) = scheduler.weights_file(&weights).ok_or(Error::NotFound)?;
    Ok((name, text.into()))
}
