//! Files that come with a request. One is first uploaded, private to its sender, so that a refused form does not lose it.

use chrono::TimeDelta;
use serde::Serialize;
use sqlx::PgConnection;

use super::request;
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::{Error, Result};
use crate::values::{RequestId, text};

pub const MOST_BYTES: usize = 20 << 20;
pub const TOO_LARGE: &str = "A file can have at most 20 MiB.";
pub const MOST_PER_REQUEST: i64 = 10;
const MOST_UNUSED: i64 = 30;
const UNUSED_LIFETIME: TimeDelta = TimeDelta::days(1);

#[derive(Serialize)]
pub struct Attachment {
    pub id: i64,
    pub name: String,
    pub bytes: i32,
}

impl Attachment {
    pub fn size(&self) -> String {
        format!("{} KiB", text::grouped((self.bytes as u64).div_ceil(1024)))
    }
}

/// Gives the id by which a request can take it.
pub async fn upload(app: &App, actor: &Actor, name: &str, content: &[u8]) -> Result<i64> {
    actor.require_write()?;
    let refuse = |message: String| Error::invalid("attachments", message);
    let name =
        text::line(name.rsplit(['/', '\\']).next().unwrap_or_default(), "Give the file a name.").map_err(refuse)?;
    match content.len() {
        0 => return Err(refuse(format!("{name} is empty."))),
        1..=MOST_BYTES => {}
        _ => return Err(refuse(format!("{name} is too large. {TOO_LARGE}"))),
    }
    let id = sqlx::query_scalar!(
        "WITH oldest AS (DELETE FROM attachments WHERE id IN (SELECT id FROM attachments WHERE request_id IS NULL AND uploader_id = $1 ORDER BY id DESC OFFSET $5))
         INSERT INTO attachments (uploader_id, name, content, created_at) VALUES ($1, $2, $3, $4) RETURNING id",
        actor.id.0,
        name,
        content,
        app.now(),
        MOST_UNUSED,
    );
    Ok(id.fetch_one(&app.db).await?)
}

/// Those of `ids` that the caller has uploaded and no request has taken.
pub async fn unused(app: &App, actor: &Actor, ids: &[i64]) -> Result<Vec<Attachment>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let found = sqlx::query_as!(
        Attachment,
        r#"SELECT id, name, length(content) AS "bytes!" FROM attachments WHERE id = ANY($1) AND uploader_id = $2 AND request_id IS NULL ORDER BY id"#,
        ids,
        actor.id.0,
    );
    Ok(found.fetch_all(&app.db).await?)
}

/// Gives their names.
pub(super) async fn attach(
    db: &mut PgConnection,
    actor: &Actor,
    request: RequestId,
    ids: &[i64],
) -> Result<Vec<String>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let names = sqlx::query_scalar!(
        "UPDATE attachments SET request_id = $1 WHERE id = ANY($2) AND uploader_id = $3 AND request_id IS NULL RETURNING name",
        request.0,
        ids,
        actor.id.0,
    );
    let names = names.fetch_all(&mut *db).await?;
    if names.len() < ids.len() {
        return Err(Error::invalid("attachments", "A file that you chose earlier is no longer kept. Choose it again."));
    }
    if list(db, request).await?.len() as i64 > MOST_PER_REQUEST {
        return Err(Error::invalid("attachments", format!("A request can have at most {MOST_PER_REQUEST} files.")));
    }
    Ok(names)
}

/// Adds a file to a request, and gives its id.
pub async fn add(app: &App, actor: &Actor, id: RequestId, name: &str, content: &[u8]) -> Result<i64> {
    request::get(app, actor, id).await?;
    let upload = upload(app, actor, name, content).await?;
    super::comment(app, actor, id, "", &[upload]).await?;
    Ok(upload)
}

pub(super) async fn add_to(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    request: &super::Request,
    uploads: &[i64],
) -> Result<()> {
    for name in attach(db, actor, request.id, uploads).await?.into_iter().filter(|_| request.draft.is_none()) {
        Entry::new(EntryKind::Change, format!("attached {name}")).by(actor).on(request.id).write(db, app.now()).await?;
    }
    Ok(())
}

pub async fn of(app: &App, actor: &Actor, id: RequestId) -> Result<Vec<Attachment>> {
    let db = &mut *app.db.acquire().await?;
    request::find(db, actor, id, app.now()).await?;
    list(db, id).await
}

/// What an approver has seen stays, unless a site admin takes it away.
pub async fn remove(app: &App, actor: &Actor, id: RequestId, attachment: i64) -> Result<()> {
    let mut tx = app.db.begin().await?;
    let request = request::lock(&mut tx, actor, id, app.now()).await?;
    require(
        request.draft.is_some() || actor.is_admin(),
        "Once a request is filed, only a site admin can remove a file from it.",
    )?;
    let name = sqlx::query_scalar!(
        "DELETE FROM attachments WHERE id = $1 AND request_id = $2 RETURNING name",
        attachment,
        id.0
    );
    let name = name.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound)?;
    if request.draft.is_none() {
        Entry::new(EntryKind::Change, format!("removed the file {name}"))
            .by(actor)
            .on(id)
            .write(&mut tx, app.now())
            .await?;
    }
    Ok(tx.commit().await?)
}

pub(super) async fn list(db: &mut PgConnection, request: RequestId) -> Result<Vec<Attachment>> {
    let found = sqlx::query_as!(
        Attachment,
        r#"SELECT id, name, length(content) AS "bytes!" FROM attachments WHERE request_id = $1 ORDER BY id"#,
        request.0
    );
    Ok(found.fetch_all(db).await?)
}

/// A file's name and content. With no `request`, it is one of the caller's own that none has taken.
pub async fn read(app: &App, actor: &Actor, request: Option<RequestId>, attachment: i64) -> Result<(String, Vec<u8>)> {
    if let Some(id) = request {
        request::get(app, actor, id).await?;
    }
    let file = sqlx::query!(
        "SELECT name, content FROM attachments WHERE id = $1 AND (request_id = $2 OR $2 IS NULL AND request_id IS NULL AND uploader_id = $3)",
        attachment,
        request as _,
        actor.id.0,
    );
    file.fetch_optional(&app.db).await?.map(|file| (file.name, file.content)).ok_or(Error::NotFound)
}

pub async fn purge_unused(app: &App) -> Result<()> {
    sqlx::query!("DELETE FROM attachments WHERE request_id IS NULL AND created_at < $1", app.now() - UNUSED_LIFETIME)
        .execute(&app.db)
        .await?;
    Ok(())
}
