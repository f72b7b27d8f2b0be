//! One PostgreSQL for the whole run, and a copy of the migrated database for each test.

use std::sync::atomic::{AtomicU32, Ordering};

use berth::db::{self, Embedded, Lifetime};
use sqlx::{AssertSqlSafe, ConnectOptions, PgPool};
use tokio::sync::OnceCell;

static SERVER: OnceCell<Embedded> = OnceCell::const_new();
static COPIES: AtomicU32 = AtomicU32::new(0);

async fn start() -> Embedded {
    let server = Embedded::temporary(Lifetime::Test).await.unwrap();
    execute(&server, "CREATE DATABASE migrated".into()).await;
    db::open(server.options.clone().database("migrated")).await.unwrap().close().await;
    server
}

async fn execute(server: &Embedded, statement: String) {
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut server.options.connect().await.unwrap()).await.unwrap();
}

pub async fn fresh() -> PgPool {
    let server = SERVER.get_or_init(start).await;
    let name = format!("copy{}", COPIES.fetch_add(1, Ordering::Relaxed));
    execute(server, format!("CREATE DATABASE {name} TEMPLATE migrated")).await;
    db::open(server.options.clone().database(&name)).await.unwrap()
}

/// A long run makes more copies than a disk should hold.
pub async fn discard(db: &PgPool) {
    let name = db.connect_options().get_database().unwrap().to_owned();
    db.close().await;
    execute(SERVER.get().unwrap(), format!("DROP DATABASE {name} WITH (FORCE)")).await;
}
