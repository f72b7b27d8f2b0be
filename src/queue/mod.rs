//! What people ask of a queue: why a job waits, whether a script fits, how finished jobs did, and changes to one job.

pub mod boost;
mod bounds;
pub mod check;
pub mod evidence;
mod explain;
mod listing;
pub mod orders;

pub use explain::Remedy;
pub use listing::{Queued, Whose, find, list};

use crate::app::{App, Cluster};
use crate::error::Result;
use crate::scheduler::{Facts, Level, levels};

/// How priority works on a cluster. One that Berth cannot read has no facts to tell.
pub async fn priority(app: &App, cluster: &Cluster) -> Result<(Option<Facts>, Vec<Level>)> {
    let facts = crate::grants::facts(&app.db, cluster.name()).await?.filter(|_| cluster.settings.is_readable());
    let levels = levels(&cluster.settings, facts.as_ref());
    Ok((facts, levels))
}
