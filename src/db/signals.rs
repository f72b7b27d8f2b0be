//! Waking a worker, in whichever process it runs, once a transaction commits.

use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{PgExecutor, PgPool};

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
    pub async fn try_lock(&mut self, name: &str) -> sqlx::Result<bool> {
        sqlx::query_scalar!(r#"SELECT pg_try_advisory_lock(hashtextextended($1, 0)) AS "taken!""#, name)
            .fetch_one(&mut self.0)
            .await
    }

    /// The next topic. An error means that the connection, and any lock with it, is gone.
    pub async fn next(&mut self) -> anyhow::Result<String> {
        let notification = self.0.try_recv().await?;
        notification.map(|heard| heard.payload().to_owned()).ok_or_else(|| anyhow::anyhow!("lost the database"))
    }
}
