//! Waking a worker, in whichever process it runs, once a transaction commits.

use std::time::Instant;

use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{PgExecutor, PgPool};

use super::lease::{END_SILENT_SESSION, Lease, RENEWAL};

const CHANNEL: &str = "berth";

pub async fn signal(db: impl PgExecutor<'_>, topic: &str) -> sqlx::Result<()> {
    sqlx::query!("SELECT FROM pg_notify($1, $2)", CHANNEL, topic).execute(db).await?;
    Ok(())
}

/// A connection of its own that hears signals and can hold a lock for as long as it lives.
pub struct Signals(PgListener);

impl Signals {
    pub async fn listen(db: &PgPool) -> sqlx::Result<Self> {
        // Not from the shared pool: it would take a place from the pages for good.
        let own = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
        let mut listener = PgListener::connect_with(&own.connect_lazy_with((*db.connect_options()).clone())).await?;
        listener.eager_reconnect(false);
        listener.listen(CHANNEL).await?;
        Ok(Self(listener))
    }

    /// Takes the lock called `name`, unless another connection holds it.
    pub async fn try_lock(&mut self, name: &str) -> sqlx::Result<Option<Lease>> {
        let asked_at = Instant::now();
        sqlx::raw_sql(END_SILENT_SESSION).execute(&mut self.0).await?;
        let lock = sqlx::query_scalar!(r#"SELECT pg_try_advisory_lock(hashtextextended($1, 0)) AS "taken!""#, name);
        Ok(lock.fetch_one(&mut self.0).await?.then(|| Lease::since(asked_at)))
    }

    /// The next topic, with the lease renewed meanwhile.
    pub async fn next_holding(&mut self, lease: &Lease) -> anyhow::Result<String> {
        loop {
            if lease.age() >= RENEWAL {
                let asked_at = Instant::now();
                let held = sqlx::query!("SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()")
                    .fetch_one(&mut self.0);
                tokio::time::timeout(lease.left(), held)
                    .await?
                    .map_err(|error| anyhow::anyhow!("lost the lock: {error}"))?;
                lease.renew(asked_at);
            }
            if let Ok(topic) = tokio::time::timeout(RENEWAL, self.next()).await {
                return topic;
            }
        }
    }

    /// The next topic. An error means that the connection, and any lock with it, is gone.
    pub async fn next(&mut self) -> anyhow::Result<String> {
        let notification = self.0.try_recv().await?;
        notification.map(|heard| heard.payload().to_owned()).ok_or_else(|| anyhow::anyhow!("lost the database"))
    }
}
