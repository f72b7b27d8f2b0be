//! Metrics, backups, and the binary's care of its database.

use std::collections::BTreeMap;
use std::process::Output;

use berth::scheduler::Refusal;
use sqlx::{AssertSqlSafe, ConnectOptions, PgPool};

use crate::support::process::{berth, scratch_folder};
use crate::support::*;

fn run(db: &PgPool, words: &[&str]) -> Output {
    berth().env("DATABASE_URL", db.connect_options().to_url_lossy().as_str()).args(words).output().unwrap()
}

#[track_caller]
fn fails(output: Output, words: &str) {
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(words), "{output:?}");
}

/// Every row, but for what a restore adds: the pause, and its entry in the audit trail.
async fn contents(db: &PgPool) -> BTreeMap<String, Vec<String>> {
    let tables =
        "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' AND tablename <> '_sqlx_migrations'";
    let mut all = BTreeMap::new();
    for table in sqlx::query_scalar::<_, String>(tables).fetch_all(db).await.unwrap() {
        let rows = format!(
            "SELECT (to_jsonb(t) - 'paused')::text FROM {table} t WHERE t::text NOT LIKE '%restored a backup%' ORDER BY 1"
        );
        all.insert(table, sqlx::query_scalar(AssertSqlSafe(rows)).fetch_all(db).await.unwrap());
    }
    all
}

#[tokio::test]
async fn a_restored_backup_has_the_same_data_and_writes_nothing_yet() {
    let (site, folder) = (Site::lab().await, scratch_folder());
    site.grant(with(reservation(1), json!({"reason": "Größe\n\\.\n\ttab \\N"}))).await;
    site.grant(exception(20)).await;
    let [file, cut] = ["backup", "cut"].map(|name| folder.path().join(name).display().to_string());
    assert!(run(&site.app.db, &["backup", &file]).status.success());
    fails(run(&site.app.db, &["restore", &file]), "overwrites nothing");

    let (empty, whole) = (database::fresh().await, std::fs::read(&file).unwrap());
    std::fs::write(&cut, &whole[..whole.len() - 6]).unwrap();
    fails(run(&empty, &["restore", &cut]), "damaged or cut short");
    fails(run(&empty, &["backup", &file]), "has no users");
    let restored = run(&empty, &["restore", &file]);
    assert!(restored.status.success(), "{restored:?}");
    assert_eq!(contents(&empty).await, contents(&site.app.db).await);
    assert!(sqlx::query_scalar::<_, bool>("SELECT bool_and(paused) FROM clusters").fetch_one(&empty).await.unwrap());
    assert!(run(&empty, &["user", "add", "fay", "--email", "fay@example.edu"]).status.success());
}

#[tokio::test]
async fn data_moves_between_the_embedded_database_and_an_external_one() {
    let (first, second, external) = (scratch_folder(), scratch_folder(), database::fresh().await);
    let file = first.path().join("backup").display().to_string();
    let embedded = |data: &tempfile::TempDir, words: &[&str]| {
        let output = berth().env("BERTH_DATA", data.path()).args(words).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    embedded(&first, &["user", "add", "fay", "--email", "fay@example.edu"]);
    embedded(&first, &["backup", &file]);
    assert!(
        run(&external, &["restore", &file]).status.success() && run(&external, &["backup", &file]).status.success()
    );
    embedded(&second, &["restore", &file]);
    assert!(embedded(&second, &["export", "audit"]).contains("fay"));
}

#[tokio::test]
async fn a_database_of_a_newer_berth_is_refused() {
    let db = database::fresh().await;
    sqlx::raw_sql("INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0)")
        .execute(&db)
        .await
        .unwrap();
    fails(run(&db, &["serve", "--listen", "127.0.0.1:0"]), "a newer Berth");
}

#[tokio::test]
async fn only_serve_upgrades_a_database() {
    let db = database::fresh().await;
    let forget = "DELETE FROM _sqlx_migrations WHERE version = (SELECT max(version) FROM _sqlx_migrations)";
    sqlx::raw_sql(forget).execute(&db).await.unwrap();
    fails(run(&db, &["doctor"]), "an older Berth's");
}

#[tokio::test]
async fn a_chore_that_fails_holds_up_no_other() {
    let site = Site::lab().await;
    site.grant(boost()).await;
    site.take_mail().await;
    sqlx::raw_sql("DROP TABLE attachments").execute(&site.app.db).await.unwrap();
    site.app.clock.set("2027-03-03T22:00:00Z".parse().unwrap());
    assert!(berth::workers::housekeeping(&site.app).await.is_err());
    assert_eq!(site.take_mail().await, ["carol: Ends soon"]);
}

#[tokio::test]
async fn logs_are_json_and_hold_no_secret() {
    let (data, password) = (scratch_folder(), "correct horse battery");
    let (mut command, path) = (berth(), data.path().join("log"));
    command.arg("serve").env("BERTH_DATA", data.path().join("data")).stderr(std::fs::File::create(&path).unwrap());
    let (portal, printed) =
        process::Process::portal(command.env("BERTH_LOG", "berth=debug").env("BERTH_LOG_FORMAT", "json"));
    let (visitor, link) = (Client::anonymous(&printed[1]), printed[0].trim_start_matches(&printed[1]));
    let form = [("login", "ada"), ("email", "ada@example.edu"), ("password", password)];
    let admin = visitor.signed_in_by(&visitor.submit(link, &form).await);
    assert!(admin.page("/account").await.status == 200 && portal.stop().success());

    let log = std::fs::read_to_string(path).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["route"] == "/account" && line["status"] == 200), "{log}");
    for secret in [password, link.rsplit(['/', '=']).next().unwrap(), &admin.session.unwrap()] {
        assert!(!log.contains(secret), "{log}");
    }
}

#[tokio::test]
async fn metrics_need_a_token_and_show_an_overdue_take_back() {
    let site = Site::lab().await;
    let scrape = async |client: &Client| {
        Reply::to(client.visit(reqwest::Method::GET, "/metrics").bearer_auth(client.token.as_deref().unwrap_or("none")))
            .await
    };
    assert_eq!([scrape(&site.anonymous()).await.status, scrape(&site.student).await.status], [401, 403]);
    let overdue = async || {
        let (text, name) =
            (scrape(&site.auditor).await.body, "berth_oldest_overdue_take_back_seconds{cluster=\"main\"} ");
        text.lines().find_map(|line| line.strip_prefix(name)?.parse::<i64>().ok()).unwrap() / 60
    };
    site.grant(with(exception(20), json!({"ends_at": "2027-03-02T09:00"}))).await;
    assert_eq!(overdue().await, 0);
    site.cluster().on_write = Some(Err(Refusal("down".into())));
    site.travel("2027-03-02T09:30").await;
    assert_eq!(overdue().await, 30);
    site.cluster().on_write = None;
    site.travel("2027-03-02T09:35").await;
    assert_eq!(overdue().await, 0);
}
