//! A database's rows, to compare with and to go back to.

use itertools::Itertools;
use sqlx::{AssertSqlSafe, PgPool};

pub struct Snapshot {
    db: PgPool,
    difference: String,
    restoring: String,
}

impl Snapshot {
    pub async fn take(db: &PgPool) -> Self {
        let tables =
            "SELECT table_name::text, string_agg(quote_ident(column_name), ',') FROM information_schema.columns
            WHERE table_schema = 'public' AND is_generated = 'NEVER' GROUP BY 1";
        let tables: Vec<(String, String)> = sqlx::query_as(tables).fetch_all(db).await.unwrap();
        let each = |statement: fn(&str, &str) -> String, joint| {
            tables.iter().map(|(table, columns)| statement(table, columns)).join(joint)
        };
        let saving = each(|table, _| format!("CREATE TABLE saved.{table} AS TABLE {table}"), ";");
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE SCHEMA saved; {saving}"))).execute(db).await.unwrap();
        let differs = |table: &str, _: &str| {
            format!(
                "SELECT '{table}' WHERE ARRAY(SELECT t::text FROM {table} t ORDER BY 1) <> ARRAY(SELECT t::text FROM saved.{table} t ORDER BY 1)"
            )
        };
        let restores = |table: &str, columns: &str| {
            format!(
                "DELETE FROM {table}; INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE SELECT {columns} FROM saved.{table}"
            )
        };
        Self { db: db.clone(), difference: each(differs, " UNION ALL "), restoring: each(restores, "\n") }
    }

    /// Puts every row back, and gives the tables that had changed.
    pub async fn restore(&self) -> Vec<String> {
        let changed: Vec<String> =
            sqlx::query_scalar(AssertSqlSafe(&*self.difference)).fetch_all(&self.db).await.unwrap();
        let statements = self
            .restoring
            .lines()
            .filter(|line| changed.iter().any(|table| line.starts_with(&format!("DELETE FROM {table};"))));
        let without_triggers =
            format!("BEGIN; SET LOCAL session_replication_role = replica; {}; COMMIT", statements.format(";"));
        sqlx::raw_sql(AssertSqlSafe(without_triggers)).execute(&self.db).await.unwrap();
        changed
    }
}
