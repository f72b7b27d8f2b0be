//! The whole database in one file, and back.
//!
//! The file is gzip. Its first line is a [`Contents`] as JSON. Each table follows in PostgreSQL's COPY text format,
//! ended by a line `\.`. A restore loads it into the schema that it was made with, and then migrates.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, PgConnection};

use super::MIGRATOR;

const END: &[u8] = b"\\.\n";
const BYTES_PER_SEND: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Contents {
    berth_backup: u32,
    /// The last migration.
    schema: i64,
    /// In the order of the file, each after those that it refers to.
    tables: Vec<String>,
    sequences: BTreeMap<String, i64>,
}

/// Is told each table as its turn comes, and how many there are.
pub type Progress<'a> = &'a dyn Fn(&str, usize);

async fn tables(db: &mut PgConnection) -> anyhow::Result<Vec<String>> {
    let all = sqlx::query!(
        r#"SELECT oid::regclass::text AS "name!", ARRAY(SELECT confrelid::regclass::text FROM pg_constraint WHERE conrelid = c.oid AND confrelid NOT IN (0, c.oid)) AS "needs!"
           FROM pg_class c WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace AND relname <> '_sqlx_migrations' ORDER BY relname"#
    );
    let (mut left, mut ordered) = (all.fetch_all(db).await?, Vec::new());
    while !left.is_empty() {
        let next = left.iter().position(|table| table.needs.iter().all(|needed| ordered.contains(needed)));
        ordered.push(left.remove(next.context("the tables refer to each other in a circle")?).name);
    }
    Ok(ordered)
}

async fn schema(db: &mut PgConnection) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(db).await
}

fn open(path: &Path) -> anyhow::Result<(Contents, impl BufRead + use<>)> {
    let mut file =
        BufReader::new(GzDecoder::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?));
    let mut line = String::new();
    let contents = file.by_ref().take(1 << 20).read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok());
    Ok((contents.with_context(|| format!("{} is not a backup of Berth's", path.display()))?, file))
}

/// Only its owner can read the file, and it appears only once it is whole.
pub async fn write(db: &sqlx::PgPool, path: &Path, progress: Progress<'_>) -> anyhow::Result<()> {
    if path.metadata().is_ok_and(|found| found.len() > 0 || !found.is_file()) {
        open(path).context("only an earlier backup is overwritten")?;
    }
    let mut tx = db.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    let (schema, tables) = (schema(&mut tx).await?, tables(&mut tx).await?);
    let sequences = sqlx::query!(
        r#"SELECT sequencename::text AS "name!", last_value AS "last!" FROM pg_sequences WHERE schemaname = current_schema() AND last_value IS NOT NULL"#
    );
    let sequences = sequences.fetch_all(&mut *tx).await?.into_iter().map(|row| (row.name, row.last)).collect();
    let contents = Contents { berth_backup: 1, schema, tables, sequences };

    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let unfinished =
        tempfile::NamedTempFile::new_in(folder).with_context(|| format!("cannot write in {}", folder.display()))?;
    let mut file = std::io::BufWriter::with_capacity(BYTES_PER_SEND, GzEncoder::new(unfinished, Compression::fast()));
    writeln!(file, "{}", serde_json::to_string(&contents)?)?;
    for table in &contents.tables {
        progress(table, contents.tables.len());
        let mut rows = tx.copy_out_raw(&format!("COPY {table} TO STDOUT")).await?;
        while let Some(row) = rows.try_next().await? {
            file.write_all(&row)?;
        }
        file.write_all(END)?;
    }
    let finished = file.into_inner().map_err(|error| error.into_error())?.finish()?;
    finished.as_file().sync_all()?;
    Ok(finished.persist(path).map(drop)?)
}

/// All or nothing, within the caller's transaction, into a database that has no users.
pub async fn read(db: &mut PgConnection, path: &Path, progress: Progress<'_>) -> anyhow::Result<()> {
    let (contents, mut file) = open(path)?;
    let is_known = contents.berth_backup == 1 && MIGRATOR.version_exists(contents.schema);
    ensure!(is_known, "{} was made by a newer Berth than this one. Upgrade Berth first", path.display());
    let existing = tables(db).await?;
    if existing.iter().any(|table| table == "users") {
        sqlx::raw_sql("LOCK users").execute(&mut *db).await?;
        let is_used: bool =
            sqlx::query_scalar("SELECT EXISTS (TABLE users) OR EXISTS (TABLE audit)").fetch_one(&mut *db).await?;
        ensure!(
            !is_used,
            "this database is in use, and a restore overwrites nothing. Point BERTH_DATA or DATABASE_URL at an empty one"
        );
        ensure!(
            schema(db).await? <= contents.schema,
            "the backup is older than this database's tables. Restore into one that Berth has never opened"
        );
    }
    MIGRATOR.run_to(contents.schema, &mut *db).await?;
    let own = tables(db).await?;
    // The file's names go into statements, so they must be the schema's own.
    ensure!(contents.tables.iter().all(|table| own.contains(table)), "the backup has tables that its schema lacks");
    // A portal that has merely been started has left a few rows.
    for table in contents.tables.iter().rev().filter(|table| *table != "audit") {
        sqlx::raw_sql(AssertSqlSafe(format!("DELETE FROM {table}"))).execute(&mut *db).await?;
    }
    let damaged = || format!("{} is damaged or cut short", path.display());
    for table in &contents.tables {
        progress(table, contents.tables.len());
        load_table(db, table, &mut file).await.with_context(damaged)?;
    }
    // Reading to the end checks the file's checksum.
    ensure!(file.fill_buf().with_context(damaged)?.is_empty(), damaged());
    for (name, last) in &contents.sequences {
        sqlx::query!("SELECT FROM setval($1::text::regclass, $2)", name, last).execute(&mut *db).await?;
    }
    MIGRATOR.run(&mut *db).await?;
    Ok(sqlx::raw_sql("ANALYZE").execute(db).await.map(drop)?)
}

async fn load_table(db: &mut PgConnection, table: &str, file: &mut impl BufRead) -> anyhow::Result<()> {
    let (mut copy, mut rows) = (db.copy_in_raw(&format!("COPY {table} FROM STDIN")).await?, Vec::new());
    loop {
        let start = rows.len();
        let read = file.read_until(b'\n', &mut rows);
        if !matches!(read, Ok(1..)) {
            copy.abort("cut short").await?;
            read?;
            bail!("it ends in the table {table}");
        }
        if &rows[start..] == END {
            copy.send(&rows[..start]).await?;
            return Ok(copy.finish().await.map(drop)?);
        }
        if rows.len() >= BYTES_PER_SEND {
            copy.send(std::mem::take(&mut rows)).await?;
        }
    }
}
